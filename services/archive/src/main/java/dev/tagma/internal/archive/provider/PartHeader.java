package dev.tagma.internal.archive.provider;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.internal.archive.ErasureCoding;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import java.util.zip.CRC32C;

/**
 * The header of the file that holds one disk's part of an object. Only the expiry ever changes, and
 * it is rewritten in place. That is safe in a crash because the header lies within one sector.
 *
 * @param index which of the coding's parts the file holds
 * @param dataChecksum the CRC-32C of the part's data, which follows the header
 */
record PartHeader(ErasureCoding coding, int index, long expiry, int dataChecksum) {
  static final int HEADER_BYTES = 32;

  private static final byte[] MAGIC = "TAGMOBJ".getBytes(US_ASCII);
  private static final byte FORMAT = 1;

  /**
   * Reads a file's header. Returns empty if the file is missing or unreadable, or the header is
   * damaged.
   *
   * @throws IOException if the file has another format, so that the provider neither admits its
   *     loss nor overwrites it. To tell that from damage, every format must have a header of this
   *     length that ends in its checksum
   */
  static Optional<PartHeader> read(Path file) throws IOException {
    ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES);
    try (InputStream in = Files.newInputStream(file)) {
      header.put(in.readNBytes(HEADER_BYTES));
    } catch (IOException e) {
      return Optional.empty();
    }
    int end = HEADER_BYTES - Integer.BYTES;
    if (header.hasRemaining() || header.getInt(end) != checksum(header.array(), end)) {
      return Optional.empty();
    }
    int format = Byte.toUnsignedInt(header.position(MAGIC.length).get());
    if (format != FORMAT) {
      throw new IOException(
          "%s has format %s, and this release reads %s; use the release that wrote it"
              .formatted(file, format, FORMAT));
    }
    return Optional.of(new PartHeader(
            new ErasureCoding(header.getShort(), header.getInt()),
            header.getShort(),
            header.getLong(),
            header.getInt()))
        .filter(part -> part.coding.m() > 0);
  }

  static PartHeader of(ErasureCoding coding, int index, long expiry, byte[] data) {
    return new PartHeader(coding, index, expiry, checksum(data, data.length));
  }

  /**
   * Reads the data after the header. Returns empty if it cannot be read or its checksum is wrong.
   */
  Optional<byte[]> readData(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      in.skipNBytes(HEADER_BYTES);
      byte[] data = new byte[coding.partBytes()];
      return in.readNBytes(data, 0, data.length) == data.length
              && checksum(data, data.length) == dataChecksum
          ? Optional.of(data)
          : Optional.empty();
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  /**
   * Writes this header and the data to a temporary file, syncs it and renames it, so that the file
   * appears whole or not at all.
   */
  void write(Path file, byte[] data) throws IOException {
    Path folder = file.resolveSibling("");
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(folder);
      Folders.syncAncestors(folder);
    }
    Path tempFile = file.resolveSibling(file.getFileName() + DiskArray.TEMP_SUFFIX);
    try {
      try (OutputStream out = Files.newOutputStream(tempFile)) {
        out.write(toByteArray());
        out.write(data);
      }
      Folders.sync(tempFile);
      Folders.move(tempFile, file);
    } finally {
      Files.deleteIfExists(tempFile);
    }
  }

  void extend(Path file, long newExpiry) throws IOException {
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
      channel.write(
          ByteBuffer.wrap(new PartHeader(coding, index, newExpiry, dataChecksum).toByteArray()), 0);
      channel.force(false);
    }
  }

  private byte[] toByteArray() {
    ByteBuffer out = ByteBuffer.allocate(HEADER_BYTES);
    out.put(MAGIC)
        .put(FORMAT)
        .putShort((short) coding.m())
        .putInt(coding.length())
        .putShort((short) index)
        .putLong(expiry)
        .putInt(dataChecksum);
    return out.putInt(checksum(out.array(), out.position())).array();
  }

  private static int checksum(byte[] bytes, int length) {
    CRC32C crc = new CRC32C();
    crc.update(bytes, 0, length);
    return (int) crc.getValue();
  }
}
