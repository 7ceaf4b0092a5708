package dev.tagma.internal.archive.owner;

import java.io.IOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/** Runs so many tasks at a time. One thread gives them, and waits while that many run. */
public final class Tasks implements AutoCloseable {
  /** For tasks that each hold a pack or an object. */
  public static final int LARGE = 4;

  /** For tasks that only wait for an answer. */
  public static final int SMALL = 16;

  /** What is run. */
  public interface Task {
    void run() throws IOException;
  }

  private final int limit;
  private final Semaphore room;
  private final ExecutorService threads;
  private volatile @Nullable Throwable failure;

  public Tasks(int limit) {
    this.limit = limit;
    room = new Semaphore(limit);
    threads = Executors.newFixedThreadPool(limit);
  }

  /** Starts a task, unless an earlier one has failed: that failure is thrown. */
  public void start(Task task) throws IOException {
    acquire(1);
    threads.execute(() -> {
      try {
        task.run();
      } catch (IOException | RuntimeException | Error e) {
        failure = e;
      } finally {
        room.release();
      }
    });
  }

  /** Waits for all that were started, and throws if any failed. */
  public void await() throws IOException {
    acquire(limit);
    room.release(limit);
  }

  /** Waits for those that still run, since they use what their caller is about to close. */
  @Override
  public void close() {
    room.acquireUninterruptibly(limit);
    room.release(limit);
    threads.shutdown();
  }

  private void acquire(int permits) throws IOException {
    room.acquireUninterruptibly(permits);
    Throwable failed = failure;
    if (failed != null) {
      room.release(permits);
      if (failed instanceof IOException io) {
        throw io;
      }
      throw failed instanceof RuntimeException unchecked
          ? unchecked
          : new IllegalStateException(failed);
    }
  }
}
