package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.log.Log;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Keeps "durable before sent" for every protocol: an effect is held here until each promise that
 * was logged before it is on disk. Effects leave in the order in which they came.
 */
final class Outbox {
  private static final long BACKLOG_BYTES = 32 << 20;
  /** The limit for broadcasts that wait. Messages to single peers share as much again, equally. */
  private static final long HELD_MESSAGE_BYTES = 16 << 20;

  private static final int MESSAGE_OVERHEAD_BYTES = 128;

  private record Held(long address, Runnable effect) {}

  /** The room that one kind of message has while it waits for a sync. */
  private final class Share {
    private final long limit;
    private long bytes;

    Share(long limit) {
      this.limit = limit;
    }

    /**
     * Holds back a message. A full share drops it instead, like any lost message. The last message
     * may exceed the limit, so that even the largest gets through a small share.
     */
    void send(byte[] message, Consumer<byte[]> sender) {
      if (bytes < limit) {
        int cost = message.length + MESSAGE_OVERHEAD_BYTES;
        bytes += cost;
        afterDurable(() -> {
          bytes -= cost;
          sender.accept(message);
        });
      }
    }
  }

  private final Journal journal;
  private final Executor ordering;
  private final Deque<Held> held = new ArrayDeque<>();
  private final Peers peers;
  private final Share broadcasts = new Share(HELD_MESSAGE_BYTES);

  /** By replica id, so that what a faulty peer asks for cannot crowd out votes for the others. */
  private final List<Share> shares;

  private List<byte[]> unwritten = new ArrayList<>();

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
  Outbox(Journal journal, long end, Executor ordering, Peers peers, int replicas) {
    this.peers = peers;
    shares = Stream.generate(() -> new Share(HELD_MESSAGE_BYTES / replicas))
        .limit(replicas)
        .toList();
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

  void send(ReplicaId to, byte[] message) {
    shares.get(to.index()).send(message, bytes -> peers.send(to, bytes));
  }

  void broadcast(byte[] message) {
    broadcasts.send(message, peers::broadcast);
  }

  boolean isDurable(long address) {
    return address < durable;
  }

  boolean isSyncing() {
    return promised > durable;
  }

  /** Returns the address up to which the log is on disk. */
  long durable() {
    return durable;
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
