package dev.tagma.internal.archive.owner;

import java.io.IOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/**
 * A thread pool that runs a bounded number of tasks at a time, and has no queue. A single thread
 * submits the tasks, and blocks while the limit is reached.
 */
public final class BoundedTaskRunner implements AutoCloseable {
  /** The limit for tasks that each hold a pack or an object in memory. */
  public static final int LARGE_TASK_LIMIT = 4;

  /** The limit for tasks that only wait for a short answer. */
  public static final int SMALL_TASK_LIMIT = 16;

  /** A task that may throw {@link IOException}. */
  public interface Task {
    void run() throws IOException;
  }

  private final int limit;
  private final Semaphore freeThreads;
  private final ExecutorService threads;
  private volatile @Nullable Throwable failure;

  public BoundedTaskRunner(int limit) {
    this.limit = limit;
    freeThreads = new Semaphore(limit);
    threads = Executors.newFixedThreadPool(limit);
  }

  /**
   * Waits for a free thread, and starts the task on it. If an earlier task has failed, throws that
   * failure instead.
   */
  public void start(Task task) throws IOException {
    acquire(1);
    threads.execute(() -> {
      try {
        task.run();
      } catch (IOException | RuntimeException | Error e) {
        failure = e;
      } finally {
        freeThreads.release();
      }
    });
  }

  /** Waits for all tasks that were started. If any has failed, throws that failure. */
  public void await() throws IOException {
    acquire(limit);
    freeThreads.release(limit);
  }

  /**
   * Waits for the tasks that still run, because they use resources that the caller is about to
   * close. Their failures are not thrown.
   */
  @Override
  public void close() {
    freeThreads.acquireUninterruptibly(limit);
    freeThreads.release(limit);
    threads.shutdown();
  }

  private void acquire(int permits) throws IOException {
    freeThreads.acquireUninterruptibly(permits);
    Throwable failed = failure;
    if (failed != null) {
      freeThreads.release(permits);
      if (failed instanceof IOException io) {
        throw io;
      }
      throw failed instanceof RuntimeException unchecked
          ? unchecked
          : new IllegalStateException(failed);
    }
  }
}
