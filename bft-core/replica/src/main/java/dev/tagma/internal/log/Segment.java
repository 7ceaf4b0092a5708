package dev.tagma.internal.log;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import java.util.OptionalLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * One file of the log. A record's address counts the bytes of all records before it, in any
 * segment. Each record follows a header:
 *
 * <pre>
 * length (4) | synced (8) | CRC-32C of the record (4) | CRC-32C of salt, address and the above (4)
 * </pre>
 *
 * where {@code synced} is the address up to which the log had been synced when this was written.
 */
final class Segment implements Closeable {
  static final int HEADER_BYTES = 20;
  static final int MAX_RECORD_BYTES = Limits.RECORD_BYTES;

  private static final Pattern NAME = Pattern.compile("([0-9]{19})\\.log");
  private static final int CHECKED_BYTES = HEADER_BYTES - Integer.BYTES;
  private static final int SEARCH_BYTES = 1 << 20;

  private final ReleasableFile file;
  private final long start;
  private final long salt;

  private Segment(ReleasableFile file, long start, long salt) {
    this.file = file;
    this.start = start;
    this.salt = salt;
  }

  static String name(long start) {
    return String.format(Locale.ROOT, "%019d.log", start);
  }

  static OptionalLong startOf(String name) {
    Matcher matcher = NAME.matcher(name);
    return matcher.matches()
        ? OptionalLong.of(Long.parseUnsignedLong(matcher.group(1)))
        : OptionalLong.empty();
  }

  static Segment open(Disk disk, long start, long salt) throws IOException {
    return new Segment(new ReleasableFile(disk, name(start)), start, salt);
  }

  static Segment create(Disk disk, long start, long salt) throws IOException {
    Segment segment = open(disk, start, salt);
    segment.file.write(0, FileFormat.header().toArray());
    segment.sync();
    disk.syncNames();
    return segment;
  }

  void checkHeader() throws IOException {
    FileFormat.checkHeader(
        new Decoder(file.read(0, (int) Math.min(file.size(), FileFormat.HEADER_BYTES))));
  }

  long start() {
    return start;
  }

  /** Returns the address after the file's last byte. */
  long limit() throws IOException {
    return start + file.size() - FileFormat.HEADER_BYTES;
  }

  /** Writes records in one go, and returns the address after them. */
  long write(long address, long synced, List<byte[]> records) throws IOException {
    byte[] bytes = new byte
        [records.stream().mapToInt(record -> HEADER_BYTES + record.length).sum()];
    ByteBuffer out = ByteBuffer.wrap(bytes);
    for (byte[] record : records) {
      if (record.length > MAX_RECORD_BYTES) {
        throw new IllegalArgumentException(
            Limits.excess("a log record", record.length, MAX_RECORD_BYTES));
      }
      int at = out.position();
      out.putInt(record.length).putLong(synced).putInt(FileFormat.checksum(record, record.length));
      out.putInt(headerChecksum(address + at, bytes, at)).put(record);
    }
    file.write(offset(address), bytes);
    return address + bytes.length;
  }

  /** Returns the record at an address, or null if none is whole there. */
  byte @Nullable [] read(long address) throws IOException {
    long room = limit() - address - HEADER_BYTES;
    if (room < 0) {
      return null;
    }
    byte[] header = file.read(offset(address), HEADER_BYTES);
    ByteBuffer fields = ByteBuffer.wrap(header);
    int length = fields.getInt(0);
    if (!isHeader(address, header, 0) || length > room) {
      return null;
    }
    byte[] record = file.read(offset(address) + HEADER_BYTES, length);
    return FileFormat.checksum(record, length) == fields.getInt(Integer.BYTES + Long.BYTES)
        ? record
        : null;
  }

  /** Returns whether some later header was written after this address had been synced. */
  boolean showsSynced(long address) throws IOException {
    long limit = limit();
    for (long from = address; from + HEADER_BYTES <= limit; from += SEARCH_BYTES) {
      byte[] bytes =
          file.read(offset(from), (int) Math.min(limit - from, SEARCH_BYTES + HEADER_BYTES));
      ByteBuffer fields = ByteBuffer.wrap(bytes);
      for (int at = 0; at + HEADER_BYTES <= bytes.length; at++) {
        long synced = fields.getLong(at + Integer.BYTES);
        if (address < synced && synced <= from + at && isHeader(from + at, bytes, at)) {
          return true;
        }
      }
    }
    return false;
  }

  void cut(long address) throws IOException {
    file.truncate(offset(address));
  }

  void sync() throws IOException {
    file.sync();
  }

  /** Gives up its descriptor. It can still be used. */
  void release() throws IOException {
    file.release();
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private long offset(long address) {
    return FileFormat.HEADER_BYTES + address - start;
  }

  private boolean isHeader(long address, byte[] bytes, int at) {
    ByteBuffer fields = ByteBuffer.wrap(bytes);
    int length = fields.getInt(at);
    return length >= 0
        && length <= MAX_RECORD_BYTES
        && fields.getInt(at + CHECKED_BYTES) == headerChecksum(address, bytes, at);
  }

  private int headerChecksum(long address, byte[] bytes, int at) {
    Encoder checked = new Encoder(2 * Long.BYTES + CHECKED_BYTES)
        .fixed64(salt)
        .fixed64(address)
        .raw(bytes, at, CHECKED_BYTES);
    return FileFormat.checksum(checked.toArray(), checked.size());
  }
}
