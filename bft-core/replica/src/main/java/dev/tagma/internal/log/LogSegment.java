package dev.tagma.internal.log;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.disk.Disk;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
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
 *
 * <p>The last segment may end in <i>padding</i>, which later records overwrite. Syncing those
 * records then changes neither the file's size nor its blocks, so the file system need not commit
 * its journal too. A replay cuts padding off like any torn tail.
 */
final class LogSegment implements Closeable {
  static final int HEADER_BYTES = 20;
  static final int MAX_RECORD_BYTES = Limits.RECORD_BYTES;

  private static final Pattern NAME = Pattern.compile("([0-9]{19})\\.log");
  /** How many bytes at the start of a record's header the header's own checksum covers. */
  private static final int CHECKED_BYTES = HEADER_BYTES - Integer.BYTES;
  /** How many bytes {@link #laterHeaderProvesSynced} reads at a time. */
  private static final int SEARCH_BYTES = 1 << 20;

  /**
   * The byte that padding consists of. A header of such bytes has a negative length, so it is never
   * valid. A header of zeros would be an empty record's if its checksum happened to be 0.
   */
  private static final byte PADDING = -1;

  private final ReleasableFile file;
  private final long start;
  private final long salt;

  private LogSegment(ReleasableFile file, long start, long salt) {
    this.file = file;
    this.start = start;
    this.salt = salt;
  }

  static String name(long start) {
    return String.format(Locale.ROOT, "%019d.log", start);
  }

  /** Returns the start address that a segment file's name gives, or empty for any other file. */
  static OptionalLong startOf(String name) {
    Matcher matcher = NAME.matcher(name);
    return matcher.matches()
        ? OptionalLong.of(Long.parseUnsignedLong(matcher.group(1)))
        : OptionalLong.empty();
  }

  static LogSegment open(Disk disk, long start, long salt) throws IOException {
    return new LogSegment(new ReleasableFile(disk, name(start)), start, salt);
  }

  static LogSegment create(Disk disk, long start, long salt) throws IOException {
    LogSegment segment = open(disk, start, salt);
    segment.file.write(0, LogFileFormat.header().toArray());
    segment.sync();
    disk.syncNames();
    return segment;
  }

  void checkHeader() throws IOException {
    LogFileFormat.checkHeader(
        new Decoder(file.read(0, (int) Math.min(file.size(), LogFileFormat.HEADER_BYTES))));
  }

  long start() {
    return start;
  }

  /** Returns the address after the file's last byte. */
  long limit() throws IOException {
    return start + file.size() - LogFileFormat.HEADER_BYTES;
  }

  /** Writes records at an address with a single write, and returns the address after them. */
  long write(long address, long synced, List<byte[]> records) throws IOException {
    byte[] bytes = new byte
        [records.stream().mapToInt(record -> HEADER_BYTES + record.length).sum()];
    ByteBuffer out = ByteBuffer.wrap(bytes);
    for (byte[] record : records) {
      if (record.length > MAX_RECORD_BYTES) {
        throw new IllegalArgumentException(
            Limits.overLimitMessage("a log record", record.length, MAX_RECORD_BYTES));
      }
      int at = out.position();
      out.putInt(record.length)
          .putLong(synced)
          .putInt(LogFileFormat.checksum(record, record.length));
      out.putInt(headerChecksum(address + at, bytes, at)).put(record);
    }
    file.write(offset(address), bytes);
    return address + bytes.length;
  }

  /**
   * Returns the record at an address, or null if no complete record with valid checksums is there.
   */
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
    return LogFileFormat.checksum(record, length) == fields.getInt(Integer.BYTES + Long.BYTES)
        ? record
        : null;
  }

  /**
   * Returns whether a later record's header proves that the log had been synced past an address.
   * The search tries every byte offset, since the length of the bad record at that address cannot
   * be trusted.
   */
  boolean laterHeaderProvesSynced(long address) throws IOException {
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

  /** Fills the file with padding from one address up to another. */
  void pad(long from, long to) throws IOException {
    byte[] padding = new byte[Math.toIntExact(to - from)];
    Arrays.fill(padding, PADDING);
    file.write(offset(from), padding);
  }

  void truncateAt(long address) throws IOException {
    file.truncate(offset(address));
  }

  void sync() throws IOException {
    file.sync();
  }

  /**
   * Releases the file descriptor. The segment stays usable, and then opens its file for each
   * operation.
   */
  void release() throws IOException {
    file.release();
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private long offset(long address) {
    return LogFileFormat.HEADER_BYTES + address - start;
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
    return LogFileFormat.checksum(checked.toArray(), checked.size());
  }
}
