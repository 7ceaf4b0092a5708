package dev.tagma.internal.server.folder;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.OptionalLong;

/**
 * Stores a {@link ReplyMark} in a memory-mapped file that is never synced. A write survives if the
 * process is killed, but may be lost in a power cut. So the file records the boot id, and its value
 * is trusted only during the same boot.
 */
public final class ReplyMarkFile implements ReplyMark.Storage {
  private static final long FORMAT = 1;

  /**
   * The offset of the value, which follows the format version and the hash of the boot id. It is a
   * multiple of 8, so that a write of the value cannot be torn.
   */
  private static final int MARK_OFFSET = Long.BYTES + Digest.BYTES;

  /** The value that the file held when it was opened, or empty if that cannot be trusted. */
  private final OptionalLong valueAtOpen;

  private final MappedByteBuffer mapped;

  /**
   * Opens the file, or creates it. An empty boot id means that reboots cannot be detected, so no
   * stored value is trusted.
   */
  public ReplyMarkFile(Path file, String bootId) throws IOException {
    byte[] head =
        new Encoder().fixed64(FORMAT).value(Digest.of(Bytes.utf8(bootId))).toArray();
    try (FileChannel channel = FileChannel.open(
        file, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      ByteBuffer old = ByteBuffer.allocate(MARK_OFFSET + Long.BYTES);
      boolean isValid = channel.read(old, 0) == old.capacity()
          && !bootId.isEmpty()
          && Arrays.equals(old.array(), 0, MARK_OFFSET, head, 0, MARK_OFFSET);
      valueAtOpen = isValid ? OptionalLong.of(old.getLong(MARK_OFFSET)) : OptionalLong.empty();
      // Write the whole file before mapping it, so that a full disk causes an IOException here. A
      // write to an unallocated part of a mapping would crash the process.
      channel.write(
          old.clear().put(head).putLong(valueAtOpen.orElse(Long.MAX_VALUE)).flip(), 0);
      mapped = channel.map(FileChannel.MapMode.READ_WRITE, 0, old.capacity());
    }
  }

  @Override
  public OptionalLong read() {
    return valueAtOpen;
  }

  @Override
  public void write(long mark) {
    mapped.putLong(MARK_OFFSET, mark);
  }
}
