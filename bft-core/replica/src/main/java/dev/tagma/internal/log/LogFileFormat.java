package dev.tagma.internal.log;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.error.FatalException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.function.Function;
import java.util.zip.CRC32C;

/**
 * The format that all files of the log share. Each begins with the magic {@code TAGMLOG} and a
 * version byte. The small files, which are the manifest and {@code synced}, also end with a
 * checksum.
 */
final class LogFileFormat {
  private static final Bytes MAGIC = Bytes.utf8("TAGMLOG");
  private static final int VERSION = 1;

  static final int HEADER_BYTES = MAGIC.size() + 1;

  private LogFileFormat() {}

  static Encoder header() {
    return new Encoder().raw(MAGIC).tag(VERSION);
  }

  static void checkHeader(Decoder in) {
    MalformedException.require(
        in.raw(MAGIC.size()).equals(MAGIC), "it is not a file of a Tagma log");
    int version = in.tag();
    MalformedException.require(
        version == VERSION, "it has format " + version + ", and this release reads " + VERSION);
  }

  /** Returns the bytes of a small file: the header, the content, and a checksum of both. */
  static byte[] encodeWithChecksum(Encodable content) {
    Encoder out = header().value(content);
    return out.fixed64(checksum(out.toArray(), out.size())).toArray();
  }

  /**
   * Reads a file that {@link #encodeWithChecksum} has encoded, and throws
   * {@link MalformedException} if it is damaged.
   */
  static <T> T readChecked(Disk.Handle file, Function<Decoder, T> reader) throws IOException {
    byte[] bytes = file.read(0, (int) Math.min(file.size(), 1 << 20));
    refuseOtherVersion(bytes);
    Decoder in = new Decoder(bytes);
    checkHeader(in);
    T content = reader.apply(in);
    MalformedException.require(
        checksum(bytes, in.position()) == in.fixed64(), "its checksum is wrong");
    return content;
  }

  /**
   * Throws if a file has another format version but a valid checksum. Every version has the same
   * header and final checksum, so a log from another release can be told from a damaged log, which
   * a recovery would discard.
   */
  private static void refuseOtherVersion(byte[] bytes) {
    int end = bytes.length - Long.BYTES;
    if (end >= HEADER_BYTES
        && bytes[MAGIC.size()] != VERSION
        && ByteBuffer.wrap(bytes).getLong(end) == checksum(bytes, end)) {
      throw new FatalException(
          "the log has format %s, and this release reads %s; use the release that wrote it"
              .formatted(Byte.toUnsignedInt(bytes[MAGIC.size()]), VERSION));
    }
  }

  static int checksum(byte[] bytes, int length) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, 0, length);
    return (int) crc.getValue();
  }
}
