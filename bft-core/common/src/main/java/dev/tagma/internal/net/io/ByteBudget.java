package dev.tagma.internal.net.io;

import java.util.ArrayDeque;
import java.util.Deque;

/**
 * A budget of bytes that messages hold while they wait, usually shared by all of one principal's
 * connections. Waiters are served in the order in which they came. Thread-safe.
 */
public final class ByteBudget {
  private record Waiter(int bytes, Runnable granted) {}

  private final Deque<Waiter> waiters = new ArrayDeque<>();
  private long free;

  public ByteBudget(long bytes) {
    free = bytes;
  }

  /** Acquires bytes if enough are free and nobody is waiting, and returns whether it did. */
  synchronized boolean tryAcquire(int bytes) {
    if (!waiters.isEmpty() || bytes > free) {
      return false;
    }
    free -= bytes;
    return true;
  }

  /**
   * Acquires bytes once enough are free and all earlier waiters have been served, and then runs
   * {@code granted}. That callback runs under this budget's lock, so it must not block.
   */
  synchronized void acquire(int bytes, Runnable granted) {
    waiters.add(new Waiter(bytes, granted));
    release(0);
  }

  /** Withdraws a call to {@link #acquire} that has not been granted yet. */
  synchronized void cancel(Runnable granted) {
    waiters.removeIf(waiter -> waiter.granted().equals(granted));
    release(0);
  }

  /** Returns bytes to the budget, and serves the waiters that now fit. */
  synchronized void release(int bytes) {
    free += bytes;
    while (!waiters.isEmpty() && waiters.element().bytes() <= free) {
      Waiter next = waiters.remove();
      free -= next.bytes();
      next.granted().run();
    }
  }
}
