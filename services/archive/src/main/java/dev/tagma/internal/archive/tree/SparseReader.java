package dev.tagma.internal.archive.tree;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * A reader that goes through a file in aligned buffers, and skips the buffers that lie in holes.
 * Its checksum is the same whether zeros are holes or data, because a file system can report them
 * either way.
 */
final class SparseReader implements Closeable {
  private static final int BUFFER_BYTES = 64 << 10;
  private static final int SMALL_BUFFER_BYTES = 8 << 10;
  private static final byte[] ZEROS = new byte[BUFFER_BYTES];

  private final Posix.PathHandle handle;
  private final FileChannel file;
  private final long limit;
  private final ByteBuffer buffer;
  private final CRC32C checksum = new CRC32C();
  private long position;
  private boolean wasZeros;
  private boolean hasEnded;

  /**
   * Opens a file, to read at most {@code limit} bytes of it. {@code expectedSize} only chooses the
   * size of the buffer.
   */
  SparseReader(Posix.PathHandle handle, long expectedSize, long limit) throws IOException {
    this.handle = handle;
    this.limit = limit;
    buffer =
        ByteBuffer.allocate(expectedSize < SMALL_BUFFER_BYTES ? SMALL_BUFFER_BYTES : BUFFER_BYTES);
    file = FileChannel.open(handle.path());
  }

  /**
   * Skips the whole buffers that lie in a hole at the current position, and returns how many bytes
   * it skipped. It looks for a hole only if the last buffer was all zeros, which saves system calls
   * for ordinary files.
   */
  long skipHole() throws IOException {
    if (!wasZeros || hasEnded) {
      return 0;
    }
    long end = Math.min(limit, file.size());
    long length = Math.max(0, Math.min(end, Posix.nextData(handle, position)) - position)
        / BUFFER_BYTES
        * BUFFER_BYTES;
    if (length > 0) {
      position += length;
      file.position(position);
    }
    return length;
  }

  /** Reads the next buffer into {@link #bytes}, and returns its length, which is 0 at the end. */
  int read() throws IOException {
    buffer.clear().limit((int) Math.min(buffer.capacity(), limit - position));
    while (!hasEnded && buffer.hasRemaining()) {
      hasEnded = file.read(buffer) < 0;
    }
    int length = buffer.position();
    wasZeros = Arrays.equals(bytes(), 0, length, ZEROS, 0, length);
    if (!wasZeros) {
      checksum.update(ByteBuffer.allocate(Long.BYTES).putLong(position).array());
      checksum.update(bytes(), 0, length);
    }
    position += length;
    return length;
  }

  @SuppressWarnings("ByteBufferBackingArray") // The buffer is allocated here, with offset 0.
  byte[] bytes() {
    return buffer.array();
  }

  long position() {
    return position;
  }

  long checksum() {
    return checksum.getValue();
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
