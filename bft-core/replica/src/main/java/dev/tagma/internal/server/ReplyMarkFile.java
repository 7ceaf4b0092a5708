package dev.tagma.internal.server;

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
 * A {@link ReplyMark} in a file that is mapped into memory. The operating system keeps a write when
 * the process is killed, and may lose it in a power cut. So the file names the boot that wrote it.
 */
final class ReplyMarkFile implements ReplyMark.Storage {
  private static final long FORMAT = 1;

  /** The format and the boot come first. The mark is aligned, so that no write of it is torn. */
  private static final int MARK_OFFSET = Long.BYTES + Digest.BYTES;

  private final OptionalLong found;
  private final MappedByteBuffer mapped;

  /** Opens the file, or makes it. An empty boot id means that boots cannot be told apart. */
  ReplyMarkFile(Path file, String bootId) throws IOException {
    byte[] head =
        new Encoder().fixed64(FORMAT).value(Digest.of(Bytes.utf8(bootId))).toArray();
    try (FileChannel channel = FileChannel.open(
        file, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      ByteBuffer old = ByteBuffer.allocate(MARK_OFFSET + Long.BYTES);
      boolean isValid = channel.read(old, 0) == old.capacity()
          && !bootId.isEmpty()
          && Arrays.equals(old.array(), 0, MARK_OFFSET, head, 0, MARK_OFFSET);
      found = isValid ? OptionalLong.of(old.getLong(MARK_OFFSET)) : OptionalLong.empty();
      // A full disk must show here. A write into an unallocated part of a mapping would crash.
      channel.write(old.clear().put(head).putLong(found.orElse(Long.MAX_VALUE)).flip(), 0);
      mapped = channel.map(FileChannel.MapMode.READ_WRITE, 0, old.capacity());
    }
  }

  @Override
  public OptionalLong read() {
    return found;
  }

  @Override
  public void write(long mark) {
    mapped.putLong(MARK_OFFSET, mark);
  }
}
