package dev.tagma.internal.stage;

import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A stage with a thread of its own. */
public final class ThreadStage implements Stage {
  private final ReentrantLock lock = new ReentrantLock();
  private final Condition changed = lock.newCondition();
  private final WorkQueue work = new WorkQueue();
  private final Thread thread;
  private boolean stopped;

  /** Makes a stage that holds its tasks until it is started. */
  public ThreadStage(String name, Consumer<Throwable> onFailure) {
    thread = new Thread(this::run, name);
    thread.setUncaughtExceptionHandler((unused, failure) -> onFailure.accept(failure));
  }

  public void start() {
    thread.start();
  }

  @Override
  public void post(Object source, Runnable task) {
    lock.lock();
    try {
      work.post(source, task);
      changed.signal();
    } finally {
      lock.unlock();
    }
  }

  @Override
  public void continueWith(Object source, Runnable rest) {
    lock.lock();
    try {
      work.continueWith(source, rest);
    } finally {
      lock.unlock();
    }
  }

  @Override
  public void whenDrained(Runnable action) {
    lock.lock();
    try {
      work.whenDrained(action);
    } finally {
      lock.unlock();
    }
  }

  /** Returns how many tasks wait. */
  public int queued() {
    lock.lock();
    try {
      return work.size();
    } finally {
      lock.unlock();
    }
  }

  /** Runs no further task. The thread is not interrupted, which would close its files. */
  public void stop() {
    lock.lock();
    try {
      stopped = true;
      changed.signal();
    } finally {
      lock.unlock();
    }
  }

  /** Waits for the task that was running when the stage was stopped. */
  public void join() {
    boolean interrupted = false;
    // Giving up early would let the caller close a store that the task is still using.
    while (thread.isAlive()) {
      try {
        thread.join();
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void run() {
    for (Runnable task = take(); task != null; task = take()) {
      task.run();
    }
  }

  private @Nullable Runnable take() {
    lock.lock();
    try {
      while (!stopped) {
        Runnable task = work.next();
        if (task != null) {
          return task;
        }
        changed.awaitUninterruptibly();
      }
      return null;
    } finally {
      lock.unlock();
    }
  }
}
