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
 * The file that holds a counter's last USIG certificate, in two copies. Both copies are synced
 * before the certificate is returned, so damage to one copy cannot set the counter back, as it
 * could if writes alternated between the copies. Each copy fills one disk sector, which a power cut
 * leaves either wholly old or wholly new.
 */
public final class CounterFile {
  public static final String NAME = "counter";

  private static final byte[] HEADER = "tagma usig counter 1".getBytes(US_ASCII);
  private static final int COPY_BYTES = 512;

  /** A counter value, the subject that is bound to it, and the proof of that binding. */
  @SuppressWarnings("ArrayRecordComponent") // These records are never compared.
  record StoredCertificate(long value, byte[] subject, byte[] proof) {}

  private final FileChannel channel;
  private StoredCertificate last;

  /**
   * Opens the file, and locks it for as long as the process lives. A missing file is not created,
   * because a new file would restart the counter at 0.
   */
  CounterFile(Path file) throws IOException {
    channel = FileChannel.open(file, READ, WRITE);
    if (channel.tryLock() == null) {
      throw new CounterRefusedException(
          "another process already runs the counter in " + file.getParent());
    }
    byte[] bytes =
        Arrays.copyOf(Channels.newInputStream(channel).readNBytes(2 * COPY_BYTES), 2 * COPY_BYTES);
    last = Stream.of(decode(bytes, 0), decode(bytes, COPY_BYTES))
        .flatMap(Optional::stream)
        .max(Comparator.comparingLong(StoredCertificate::value))
        .orElseThrow(() -> new CounterRefusedException(
            file + " is damaged. Never put an older copy back: enrol a new counter"));
    // The previous process may have died before it synced this certificate. Sync it now, since this
    // process may return it for a repeated request.
    write(last);
  }

  /** Returns the file content for a new counter, which is at value 0. */
  public static byte[] initialContent() {
    return encode(new StoredCertificate(0, new byte[CounterRequest.FIELD_BYTES], new byte[0]));
  }

  StoredCertificate last() {
    return last;
  }

  void store(StoredCertificate stored) throws IOException {
    write(stored);
    last = stored;
  }

  private void write(StoredCertificate stored) throws IOException {
    ByteBuffer bytes = ByteBuffer.wrap(encode(stored));
    while (bytes.hasRemaining()) {
      channel.write(bytes, bytes.position());
    }
    channel.force(false);
  }

  private static byte[] encode(StoredCertificate stored) {
    ByteBuffer copy = ByteBuffer.allocate(COPY_BYTES - Integer.BYTES).put(HEADER);
    copy.putLong(stored.value()).put(stored.subject());
    copy.putShort((short) stored.proof().length).put(stored.proof());
    ByteBuffer file = ByteBuffer.allocate(2 * COPY_BYTES);
    for (int start : new int[] {0, COPY_BYTES}) {
      file.position(start).put(copy.array()).putInt(checksum(copy.array(), 0));
    }
    return file.array();
  }

  /** Decodes the copy that begins at {@code start}, or returns empty if its checksum is wrong. */
  private static Optional<StoredCertificate> decode(byte[] bytes, int start) {
    ByteBuffer in = ByteBuffer.wrap(bytes).position(start);
    if (in.getInt(start + COPY_BYTES - Integer.BYTES) != checksum(bytes, start)) {
      return Optional.empty();
    }
    // An intact copy in an unknown format is an error, and is not skipped like a damaged copy. The
    // other copy may be older, and using it would set the counter back.
    if (!Arrays.equals(readBytes(in, HEADER.length), HEADER)) {
      throw new CounterRefusedException(
          "its file is not of format 1; use the release that wrote it");
    }
    return Optional.of(new StoredCertificate(
        in.getLong(), readBytes(in, CounterRequest.FIELD_BYTES), readBytes(in, in.getShort())));
  }

  private static byte[] readBytes(ByteBuffer in, int length) {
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
