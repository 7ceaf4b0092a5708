package dev.tagma.internal.log;

import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.jspecify.annotations.Nullable;

/** An open file that can give up its descriptor, and is then opened for each use. Thread-safe. */
final class ReleasableFile implements Disk.Handle {
  private interface Use<T> {
    T of(Disk.Handle file) throws IOException;
  }

  private final Disk disk;
  private final String name;

  /** Uses share the read lock, so that the descriptor is never closed under one. */
  private final ReadWriteLock lock = new ReentrantReadWriteLock();

  private Disk.@Nullable Handle held;
  private boolean isClosed;

  ReleasableFile(Disk disk, String name) throws IOException {
    this.disk = disk;
    this.name = name;
    held = disk.open(name);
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

  private <T> T use(Use<T> use) throws IOException {
    lock.readLock().lock();
    try {
      // Opening a file that was closed and then deleted would create it again.
      if (isClosed) {
        throw new ClosedChannelException();
      }
      if (held != null) {
        return use.of(held);
      }
      try (Disk.Handle file = disk.open(name)) {
        return use.of(file);
      }
    } finally {
      lock.readLock().unlock();
    }
  }

  private void release(boolean forGood) throws IOException {
    lock.writeLock().lock();
    try (Disk.Handle file = held) {
      held = null;
      isClosed |= forGood;
    } finally {
      lock.writeLock().unlock();
    }
  }
}
