package dev.tagma.internal.usig.daemon;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Optional;
import java.util.stream.Stream;
import java.util.zip.CRC32C;

/**
 * The last UI, on disk twice. Both copies are synced before it leaves, so damage to one cannot turn
 * the counter back, as it could if the copies took turns. Each is one sector, which a power cut
 * leaves old or new.
 */
public final class CounterFile {
  public static final String NAME = "counter";

  private static final byte[] HEADER = "tagma usig counter 1".getBytes(US_ASCII);
  private static final int COPY_BYTES = 512;

  /** A counter value, and what it is bound to. */
  @SuppressWarnings("ArrayRecordComponent") // Entries are never compared.
  record Entry(long value, byte[] subject, byte[] certificate) {}

  private final FileChannel channel;
  private Entry last;

  /** Opens the file, and locks it for as long as the process lives. It never makes one. */
  CounterFile(Path file) throws IOException {
    channel = FileChannel.open(file, READ, WRITE);
    if (channel.tryLock() == null) {
      throw new Refusal("another process already runs the counter in " + file.getParent());
    }
    byte[] bytes =
        Arrays.copyOf(Channels.newInputStream(channel).readNBytes(2 * COPY_BYTES), 2 * COPY_BYTES);
    last = Stream.of(decode(bytes, 0), decode(bytes, COPY_BYTES))
        .flatMap(Optional::stream)
        .max(Comparator.comparingLong(Entry::value))
        .orElseThrow(() ->
            new Refusal(file + " is damaged. Never put an older copy back: enrol a new counter"));
    // The last process may have died before its sync, and this one may repeat the UI.
    write(last);
  }

  /** Returns the content of the file of a counter that has given out nothing. */
  public static byte[] initial() {
    return encode(new Entry(0, new byte[Request.FIELD_BYTES], new byte[0]));
  }

  Entry last() {
    return last;
  }

  void store(Entry entry) throws IOException {
    write(entry);
    last = entry;
  }

  private void write(Entry entry) throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(encode(entry));
    while (bytes.hasRemaining()) {
      channel.write(bytes, bytes.position());
    }
    channel.force(false);
  }

  private static byte[] encode(Entry entry) {
    ByteBuffer copy = ByteBuffer.allocate(COPY_BYTES - Integer.BYTES).put(HEADER);
    copy.putLong(entry.value()).put(entry.subject());
    copy.putShort((short) entry.certificate().length).put(entry.certificate());
    ByteBuffer file = ByteBuffer.allocate(2 * COPY_BYTES);
    for (int start : new int[] {0, COPY_BYTES}) {
      file.position(start).put(copy.array()).putInt(checksum(copy.array(), 0));
    }
    return file.array();
  }

  private static Optional<Entry> decode(byte[] bytes, int start) {
    ByteBuffer in = ByteBuffer.wrap(bytes).position(start);
    if (in.getInt(start + COPY_BYTES - Integer.BYTES) != checksum(bytes, start)) {
      return Optional.empty();
    }
    // The other copy may be older, and must not take its place.
    if (!Arrays.equals(take(in, HEADER.length), HEADER)) {
      throw new Refusal("its file is not of format 1; use the release that wrote it");
    }
    return Optional.of(
        new Entry(in.getLong(), take(in, Request.FIELD_BYTES), take(in, in.getShort())));
  }

  private static byte[] take(ByteBuffer in, int length) {
    byte[] bytes = new byte[length];
    in.get(bytes);
    return bytes;
  }

  private static int checksum(byte[] bytes, int start) {
    CRC32C checksum = new CRC32C();
    checksum.update(bytes, start, COPY_BYTES - Integer.BYTES);
    return (int) checksum.getValue();
  }
}
