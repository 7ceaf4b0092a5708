package dev.tagma.internal.archive.provider;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.tagma.internal.archive.Stripe;
import dev.tagma.internal.util.Folders;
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
 * The header of the file that one disk holds of an object. Only the expiry is ever changed, in
 * place, and the header lies within one sector.
 */
record Part(Stripe stripe, int index, long expiry, int dataChecksum) {
  static final int HEADER_BYTES = 32;

  private static final byte[] MAGIC = "TAGMOBJ".getBytes(US_ASCII);
  private static final byte FORMAT = 1;

  /**
   * Returns nothing if the file is missing, unreadable or damaged.
   *
   * @throws IOException if it is of another format, which is no loss to sign or to write over.
   *     Every format has a header of this length that ends in its checksum
   */
  static Optional<Part> read(Path file) throws IOException {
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
    return Optional.of(new Part(
            new Stripe(header.getShort(), header.getInt()),
            header.getShort(),
            header.getLong(),
            header.getInt()))
        .filter(part -> part.stripe.m() > 0);
  }

  static Part of(Stripe stripe, int index, long expiry, byte[] data) {
    return new Part(stripe, index, expiry, checksum(data, data.length));
  }

  /** Returns the bytes after the header, if they are sound. */
  Optional<byte[]> data(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      in.skipNBytes(HEADER_BYTES);
      byte[] data = new byte[stripe.partBytes()];
      return in.readNBytes(data, 0, data.length) == data.length
              && checksum(data, data.length) == dataChecksum
          ? Optional.of(data)
          : Optional.empty();
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  /** Makes the file appear whole, or not at all. */
  void write(Path file, byte[] data) throws IOException {
    Path folder = file.resolveSibling("");
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(folder);
      Folders.syncAbove(folder);
    }
    Path draft = file.resolveSibling(file.getFileName() + Disks.DRAFT);
    try {
      try (OutputStream out = Files.newOutputStream(draft)) {
        out.write(header());
        out.write(data);
      }
      Folders.sync(draft);
      Folders.move(draft, file);
    } finally {
      Files.deleteIfExists(draft);
    }
  }

  void extend(Path file, long later) throws IOException {
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
      channel.write(ByteBuffer.wrap(new Part(stripe, index, later, dataChecksum).header()), 0);
      channel.force(false);
    }
  }

  private byte[] header() {
    ByteBuffer out = ByteBuffer.allocate(HEADER_BYTES);
    out.put(MAGIC)
        .put(FORMAT)
        .putShort((short) stripe.m())
        .putInt(stripe.length())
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
