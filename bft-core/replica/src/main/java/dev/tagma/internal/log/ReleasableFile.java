package dev.tagma.internal.log;

import dev.tagma.internal.disk.Disk;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.jspecify.annotations.Nullable;

/**
 * An open file that can release its file descriptor and stay usable. After {@link #release()}, each
 * operation opens and closes the file by itself. Thread-safe.
 */
final class ReleasableFile implements Disk.Handle {
  private interface FileOperation<T> {
    T apply(Disk.Handle file) throws IOException;
  }

  private final Disk disk;
  private final String name;

  /**
   * File operations hold the read lock and releasing holds the write lock, so that the descriptor
   * is never closed during an operation.
   */
  private final ReadWriteLock lock = new ReentrantReadWriteLock();

  /** The open file, or null once its descriptor has been released. */
  private Disk.@Nullable Handle openFile;

  private boolean isClosed;

  ReleasableFile(Disk disk, String name) throws IOException {
    this.disk = disk;
    this.name = name;
    openFile = disk.open(name);
  }

  void release() throws IOException {
    release(false);
  }

  @Override
  public void close() throws IOException {
    release(true);
  }

  @Override
  public long size() throws IOException {
    return use(Disk.Handle::size);
  }

  @Override
  public byte[] read(long offset, int length) throws IOException {
    return use(file -> file.read(offset, length));
  }

  @Override
  public void write(long offset, byte[] bytes) throws IOException {
    use(file -> {
      file.write(offset, bytes);
      return true;
    });
  }

  @Override
  public void truncate(long size) throws IOException {
    use(file -> {
      file.truncate(size);
      return true;
    });
  }

  @Override
  public void sync() throws IOException {
    use(file -> {
      file.sync();
      return true;
    });
  }

  private <T> T use(FileOperation<T> use) throws IOException {
    lock.readLock().lock();
    try {
      // A closed file may have been deleted since, and opening it would create it again.
      if (isClosed) {
        throw new ClosedChannelException();
      }
      if (openFile != null) {
        return use.apply(openFile);
      }
      try (Disk.Handle file = disk.open(name)) {
        return use.apply(file);
      }
    } finally {
      lock.readLock().unlock();
    }
  }

  private void release(boolean permanently) throws IOException {
    lock.writeLock().lock();
    try (Disk.Handle file = openFile) {
      openFile = null;
      isClosed |= permanently;
    } finally {
      lock.writeLock().unlock();
    }
  }
}
