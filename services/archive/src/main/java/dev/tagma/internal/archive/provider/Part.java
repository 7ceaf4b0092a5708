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
import java.util.Arrays;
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

  /** Returns nothing if the file is missing, unreadable or damaged, or of a later format. */
  static Optional<Part> read(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] header = in.readNBytes(HEADER_BYTES);
      if (header.length < HEADER_BYTES) {
        return Optional.empty();
      }
      ByteBuffer fields = ByteBuffer.wrap(header).position(MAGIC.length + 1);
      Part part = new Part(
          new Stripe(fields.getShort(), fields.getInt()),
          fields.getShort(),
          fields.getLong(),
          fields.getInt());
      return Optional.of(part)
          .filter(read -> Arrays.equals(read.header(), header) && read.stripe.m() > 0);
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  static Part of(Stripe stripe, int index, long expiry, byte[] data) {
    return new Part(stripe, index, expiry, checksum(data, data.length));
  }

  long fileBytes() {
    return HEADER_BYTES + (long) stripe.partBytes();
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
