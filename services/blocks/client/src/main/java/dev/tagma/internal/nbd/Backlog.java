package dev.tagma.internal.nbd;

import java.util.ArrayDeque;
import java.util.Deque;

/**
 * The bytes of all commands that the store has yet to finish. Those of a client that has gone count
 * too, so that clients which come and go during an outage cannot fill the heap.
 */
final class Backlog {
  private record Waiter(Wire wire, int cost, Runnable start) {}

  private final long limit;
  private final Deque<Waiter> waiting = new ArrayDeque<>();
  private long bytes;

  Backlog(long limit) {
    this.limit = limit;
  }

  /** Starts a command when there is room, unless its client has gone by then. */
  void admit(Wire wire, int cost, Runnable start) {
    waiting.removeIf(waiter -> !waiter.wire().isOpen());
    waiting.add(new Waiter(wire, cost, start));
    remove(0);
  }

  void remove(int cost) {
    bytes -= cost;
    while (bytes < limit && !waiting.isEmpty()) {
      Waiter next = waiting.remove();
      if (next.wire().isOpen()) {
        bytes += next.cost();
        next.start().run();
      }
    }
  }
}
