package dev.tagma.internal.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.stage.Halt;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a second replica off a data folder. The system drops the lock when its process ends,
 * however that happens. The file holds the id of that process, once its replica is listening.
 */
public final class DataLock implements Closeable {
  /**
   * Closing any channel to a file drops the whole process's lock, so a held one is never reopened.
   */
  private static final Set<Path> HELD_HERE = ConcurrentHashMap.newKeySet();

  private static final int ATTEMPTS = 10;
  private static final long RETRY_NANOS = 50_000_000;

  private final Path file;
  private final FileChannel channel;

  private DataLock(Path file, FileChannel channel) {
    this.file = file;
    this.channel = channel;
  }

  static DataLock acquire(Path data) throws IOException {
    // More than one attempt, because isHeld takes the lock for a moment.
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
      DataLock lock = tryAcquire(data);
      if (lock != null) {
        return lock;
      }
      LockSupport.parkNanos(RETRY_NANOS);
    }
    throw new Halt("another replica is already running on " + data + "; stop that one first");
  }

  public static boolean isHeld(Path data) throws IOException {
    if (!Files.isDirectory(data)) {
      return false;
    }
    try (DataLock lock = tryAcquire(data)) {
      return lock == null;
    }
  }

  /**
   * Returns the process whose replica listens, which means something only while the lock is held.
   */
  public static OptionalLong listener(Path data) throws IOException {
    if (!Files.isDirectory(data)) {
      return OptionalLong.empty();
    }
    Path file = file(data);
    if (HELD_HERE.contains(file)) {
      return OptionalLong.of(ProcessHandle.current().pid());
    }
    String content = Files.exists(file) ? Files.readString(file) : "";
    return content.matches("[0-9]{1,18}\n")
        ? OptionalLong.of(Long.parseLong(content.strip()))
        : OptionalLong.empty();
  }

  void announceListening() throws IOException {
    channel.write(ByteBuffer.wrap((ProcessHandle.current().pid() + "\n").getBytes(UTF_8)), 0);
  }

  @Override
  public void close() throws IOException {
    try {
      channel.close();
    } finally {
      HELD_HERE.remove(file);
    }
  }

  private static @Nullable DataLock tryAcquire(Path data) throws IOException {
    Path file = file(data);
    if (!HELD_HERE.add(file)) {
      return null;
    }
    DataLock lock = null;
    boolean held = false;
    try {
      lock = new DataLock(
          file, FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE));
      held = lock.channel.tryLock() != null && lock.channel.truncate(0).isOpen();
      return held ? lock : null;
    } finally {
      if (lock == null) {
        HELD_HERE.remove(file);
      } else if (!held) {
        lock.close();
      }
    }
  }

  private static Path file(Path data) throws IOException {
    return data.toRealPath().resolve("lock");
  }
}
