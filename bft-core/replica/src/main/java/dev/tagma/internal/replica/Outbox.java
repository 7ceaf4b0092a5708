package dev.tagma.internal.replica;

import dev.tagma.internal.log.Log;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/**
 * Keeps "durable before sent" for every protocol: an effect is held here until each promise that
 * was logged before it is on disk. Effects leave in the order in which they came.
 */
final class Outbox {
  private static final long BACKLOG_BYTES = 32 << 20;
  private static final long HELD_MESSAGE_BYTES = 16 << 20;
  private static final int MESSAGE_OVERHEAD_BYTES = 128;

  private record Held(long address, Runnable effect) {}

  private final Journal journal;
  private final Executor ordering;
  private final Deque<Held> held = new ArrayDeque<>();
  private List<byte[]> unwritten = new ArrayList<>();
  private long heldMessageBytes;

  /** The address of the next record. */
  private long end;

  /** The address after the last record that effects must wait for. */
  private long promised;

  /** The highest {@link #promised} that the journal has been asked to sync. */
  private long requested;

  private long durable;

  /**
   * Makes the outbox of a log that is durable up to its end. Its own events run on
   * {@code ordering}.
   */
  Outbox(Journal journal, long end, Executor ordering) {
    this.journal = journal;
    this.ordering = ordering;
    this.end = end;
    promised = end;
    requested = end;
    durable = end;
  }

  long log(byte[] record) {
    long address = logLazily(record);
    promised = end;
    return address;
  }

  long logLazily(byte[] record) {
    long address = end;
    unwritten.add(record);
    end += Log.footprint(record);
    return address;
  }

  void afterDurable(Runnable effect) {
    if (held.isEmpty() && promised <= durable) {
      effect.run();
    } else {
      held.add(new Held(promised, effect));
    }
  }

  /**
   * Holds back a message. While the disk stalls they are dropped instead, like any lost message.
   */
  void send(byte[] message, Consumer<byte[]> sender) {
    int cost = message.length + MESSAGE_OVERHEAD_BYTES;
    if (heldMessageBytes + cost <= HELD_MESSAGE_BYTES) {
      heldMessageBytes += cost;
      afterDurable(() -> {
        heldMessageBytes -= cost;
        sender.accept(message);
      });
    }
  }

  boolean isDurable(long address) {
    return address < durable;
  }

  boolean isSyncing() {
    return promised > durable;
  }

  long end() {
    return end;
  }

  /** Returns whether the disk has so much to catch up on that no batch should be added. */
  boolean isBacklogged() {
    return promised - durable > BACKLOG_BYTES;
  }

  /** Hands the journal all that was logged since the last call. */
  void flush() {
    if (!unwritten.isEmpty() || promised > requested) {
      journal.write(
          unwritten,
          promised > requested ? address -> ordering.execute(() -> release(address)) : null);
      unwritten = new ArrayList<>();
      requested = promised;
    }
  }

  private void release(long address) {
    durable = address;
    while (!held.isEmpty() && held.element().address() <= durable) {
      held.remove().effect().run();
    }
  }
}
