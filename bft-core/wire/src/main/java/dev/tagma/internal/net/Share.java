package dev.tagma.internal.net;

import java.util.ArrayDeque;
import java.util.Deque;

/** The bytes that one principal may have waiting, over all its connections. Thread-safe. */
final class Share {
  private record Waiter(int bytes, Runnable granted) {}

  private final Deque<Waiter> waiters = new ArrayDeque<>();
  private long free;

  Share(long bytes) {
    free = bytes;
  }

  /** Takes bytes if they are free and nobody waits for them. */
  synchronized boolean tryTake(int bytes) {
    if (!waiters.isEmpty() || bytes > free) {
      return false;
    }
    free -= bytes;
    return true;
  }

  /** Takes bytes in turn, and then runs {@code granted}, which must not block. */
  synchronized void take(int bytes, Runnable granted) {
    waiters.add(new Waiter(bytes, granted));
    give(0);
  }

  /** Withdraws a {@link #take} that has not been granted. */
  synchronized void cancel(Runnable granted) {
    waiters.removeIf(waiter -> waiter.granted().equals(granted));
    give(0);
  }

  synchronized void give(int bytes) {
    free += bytes;
    while (!waiters.isEmpty() && waiters.element().bytes() <= free) {
      Waiter next = waiters.remove();
      free -= next.bytes();
      next.granted().run();
    }
  }
}
