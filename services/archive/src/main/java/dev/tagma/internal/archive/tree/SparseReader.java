package dev.tagma.internal.archive.tree;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.Arrays;
import java.util.zip.CRC32C;

/**
 * Reads a file from its start in aligned windows, and passes over those that lie in holes. Its
 * checksum is the same whether zeros are holes or data, since a file system can report them either
 * way.
 */
final class SparseReader implements Closeable {
  private static final int WINDOW_BYTES = 64 << 10;
  private static final int SMALL_WINDOW_BYTES = 8 << 10;
  private static final byte[] ZEROS = new byte[WINDOW_BYTES];

  private final Posix.Pin pin;
  private final FileChannel file;
  private final long limit;
  private final ByteBuffer window;
  private final CRC32C checksum = new CRC32C();
  private long position;
  private boolean wasZeros;
  private boolean hasEnded;

  /** Makes one that reads up to the limit, of a file that is expected to have so many bytes. */
  SparseReader(Posix.Pin pin, long expectedSize, long limit) throws IOException {
    this.pin = pin;
    this.limit = limit;
    window =
        ByteBuffer.allocate(expectedSize < SMALL_WINDOW_BYTES ? SMALL_WINDOW_BYTES : WINDOW_BYTES);
    file = FileChannel.open(pin.path());
  }

  /**
   * Passes over a hole if one lies ahead, and returns its length. Only zeros make it look for one.
   */
  long skipHole() throws IOException {
    if (!wasZeros || hasEnded) {
      return 0;
    }
    long end = Math.min(limit, file.size());
    long length = Math.max(0, Math.min(end, Posix.nextData(pin, position)) - position)
        / WINDOW_BYTES
        * WINDOW_BYTES;
    if (length > 0) {
      position += length;
      file.position(position);
    }
    return length;
  }

  /** Reads the next window into {@link #bytes}, and returns its length, which is 0 at the end. */
  int read() throws IOException {
    window.clear().limit((int) Math.min(window.capacity(), limit - position));
    while (!hasEnded && window.hasRemaining()) {
      hasEnded = file.read(window) < 0;
    }
    int length = window.position();
    wasZeros = Arrays.equals(bytes(), 0, length, ZEROS, 0, length);
    if (!wasZeros) {
      checksum.update(ByteBuffer.allocate(Long.BYTES).putLong(position).array());
      checksum.update(bytes(), 0, length);
    }
    position += length;
    return length;
  }

  @SuppressWarnings("ByteBufferBackingArray") // It was allocated here.
  byte[] bytes() {
    return window.array();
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
