package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.io.IOException;

/**
 * What makes a snapshot exist. It is written last, and every provider has a copy.
 *
 * @param source what it is of
 * @param time when it was begun
 * @param root the encoded entry of its top directory
 */
public record SnapshotRecord(
    String source, long time, long expiry, long files, long bytes, Bytes root, Pack.Kept manifest)
    implements Encodable {
  public static final int MAX_SOURCE_BYTES = 8192;

  /** The end of the year 9999. */
  private static final long LAST_TIME = 253_402_300_799L;

  static SnapshotRecord read(Decoder in) {
    SnapshotRecord record = new SnapshotRecord(
        in.text(MAX_SOURCE_BYTES),
        in.number(),
        in.number(),
        in.number(),
        in.number(),
        in.bytes(MAX_SOURCE_BYTES),
        Pack.Kept.read(in));
    MalformedException.require(
        Math.max(record.time, record.expiry) <= LAST_TIME, "a time is impossible");
    return record;
  }

  /** Returns the failure for bytes that have the right hashes, and yet make no sense. */
  public static IOException forged(String evidence) {
    return new IOException(
        "the snapshot is malformed, so someone else may have had the key: " + evidence);
  }

  @Override
  public void writeTo(Encoder out) {
    out.text(source)
        .number(time)
        .number(expiry)
        .number(files)
        .number(bytes)
        .bytes(root)
        .value(manifest);
  }
}
