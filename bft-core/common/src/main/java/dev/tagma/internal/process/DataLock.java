package dev.tagma.internal.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.error.FatalException;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A file lock that keeps a second process out of a data folder. The operating system releases the
 * lock when its process ends, even by a crash. The lock file holds the id of that process, and gets
 * a second line once the process is listening.
 */
public final class DataLock implements Closeable {
  /**
   * The lock files that this process holds. Closing any channel to a file releases the whole
   * process's lock on it, so a file in this set must never be opened again.
   */
  private static final Set<Path> HELD_HERE = ConcurrentHashMap.newKeySet();

  private static final Pattern CONTENT = Pattern.compile("([0-9]{1,18})\n(listening\n)?");
  private static final int ATTEMPTS = 10;
  private static final long RETRY_NANOS = 50_000_000;

  /** The process that a lock file names, and whether it has announced that it is listening. */
  public record Holder(long pid, boolean listens) {}

  /**
   * A callback that a server runs after it has acquired the lock, and before it announces that it
   * is listening. The command line uses it to record the process id.
   */
  public interface AcquiredCallback {
    void onAcquired() throws IOException;
  }

  private final Path file;
  private final FileChannel channel;

  private DataLock(Path file, FileChannel channel) {
    this.file = file;
    this.channel = channel;
  }

  public static DataLock acquire(Path data) throws IOException {
    return acquire(data, "replica");
  }

  /**
   * Acquires the lock on a data folder.
   *
   * @param kind what the process is, such as "replica", for the error message
   * @throws FatalException if another process holds the lock
   */
  public static DataLock acquire(Path data, String kind) throws IOException {
    // Try several times, because another process's isHeld takes the lock for a moment.
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
      DataLock lock = tryAcquire(data);
      if (lock != null) {
        lock.append(ProcessHandle.current().pid() + "\n");
        return lock;
      }
      LockSupport.parkNanos(RETRY_NANOS);
    }
    throw new FatalException(
        "another " + kind + " is already running on " + data + "; stop that one first");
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
   * Returns the last process that acquired the lock, which may have ended since. The result is
   * empty if this process holds the lock itself, or if the file names no process.
   */
  public static Optional<Holder> holder(Path data) throws IOException {
    if (!Files.isDirectory(data) || !Files.exists(file(data)) || HELD_HERE.contains(file(data))) {
      return Optional.empty();
    }
    Matcher content = CONTENT.matcher(Files.readString(file(data)));
    return content.matches()
        ? Optional.of(new Holder(Long.parseLong(content.group(1)), content.group(2) != null))
        : Optional.empty();
  }

  /**
   * Returns whether a process has a folder's lock file open, which confirms that the id in the file
   * means that process. The lock is also visible from other PID namespaces, where the same id
   * belongs to an unrelated process. A system without {@code /proc} has no such namespaces, so
   * there this returns true.
   */
  public static boolean isOpenIn(long pid, Path data) throws IOException {
    if (!Files.isDirectory(Path.of("/proc/self/fd"))) {
      return true;
    }
    Path lock = file(data);
    try (Stream<Path> descriptors = Files.list(Path.of("/proc/" + pid + "/fd"))) {
      return descriptors.anyMatch(descriptor -> isSameFile(descriptor, lock));
    } catch (IOException | UncheckedIOException endedOrOwnedByAnotherUser) {
      return false;
    }
  }

  private static boolean isSameFile(Path descriptor, Path file) {
    try {
      return Files.isSameFile(descriptor, file);
    } catch (IOException closedMeanwhile) {
      return false;
    }
  }

  public void announceListening() throws IOException {
    append("listening\n");
  }

  private void append(String line) throws IOException {
    channel.write(ByteBuffer.wrap(line.getBytes(UTF_8)));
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
