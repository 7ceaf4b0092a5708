package dev.tagma.internal.nfs.testing;

import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.stream.IntStream;

/**
 * A file's attributes, decoded from the {@code fattr3} of RFC 1813. The times are in nanoseconds
 * since 1970.
 */
public record Stat(
    int type,
    int mode,
    int links,
    int uid,
    int gid,
    long size,
    long used,
    long device,
    long id,
    long atime,
    long mtime,
    long ctime) {
  public static final int FILE = 1;
  public static final int DIRECTORY = 2;
  public static final int CHARACTER_DEVICE = 4;
  public static final int SYMLINK = 5;
  public static final int FIFO = 7;

  static Stat read(ByteBuffer in) {
    int[] words = IntStream.range(0, 5).map(i -> in.getInt()).toArray();
    long size = in.getLong();
    long used = in.getLong();
    long device = in.getLong();
    in.getLong();
    return new Stat(
        words[0],
        words[1],
        words[2],
        words[3],
        words[4],
        size,
        used,
        device,
        in.getLong(),
        time(in),
        time(in),
        time(in));
  }

  static Optional<Stat> readOptional(ByteBuffer in) {
    return Xdr.bool(in) ? Optional.of(read(in)) : Optional.empty();
  }

  static long time(ByteBuffer in) {
    return Integer.toUnsignedLong(in.getInt()) * 1_000_000_000 + in.getInt();
  }
}
