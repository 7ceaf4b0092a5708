package dev.tagma.internal.replica.history;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.replica.peer.Peers;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Enforces "durable before sent" for every protocol. It holds back each effect, such as sending a
 * message, until every record that was written with {@link #log} before it is on disk. So no crash
 * can make the replica forget a vote that a peer has seen. Effects run in the order in which they
 * were submitted.
 */
public final class DurabilityBarrier {
  private static final long BACKLOG_BYTES = 32 << 20;
  /**
   * The byte budget for broadcasts that wait for the disk. Messages to single peers have a second
   * budget of this size, which is divided equally among the replicas.
   */
  private static final long HELD_MESSAGE_BYTES = 16 << 20;

  private static final int MESSAGE_OVERHEAD_BYTES = 128;

  /** An effect that runs once the log is on disk up to {@code address}. */
  private record HeldEffect(long address, Runnable effect) {}

  /** A byte budget for messages that wait for a disk sync. */
  private final class MessageBudget {
    private final long limit;
    private long bytes;

    MessageBudget(long limit) {
      this.limit = limit;
    }

    /**
     * Sends a message once the log is on disk. If the budget is used up, the message is dropped,
     * which protocols treat like any other loss. The last message may exceed the limit, so that
     * even the largest message fits through a small budget.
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

  private final LogWriter logWriter;
  private final Executor ordering;
  private final Deque<HeldEffect> held = new ArrayDeque<>();
  private final Peers peers;
  private final MessageBudget broadcastBudget = new MessageBudget(HELD_MESSAGE_BYTES);

  /**
   * One budget for each replica id, so that answers to a Byzantine peer cannot crowd out votes for
   * the other peers.
   */
  private final List<MessageBudget> peerBudgets;

  private List<byte[]> unwritten = new ArrayList<>();

  /** The log address that the next record will get. */
  private long end;

  /** The log address just after the last record that effects must wait for. */
  private long syncTarget;

  /** The highest {@link #syncTarget} that the log stage has been asked to sync. */
  private long syncRequested;

  private long durable;
  private boolean isLazyWriteDue;

  /**
   * Creates the barrier for a log that is on disk up to its end.
   *
   * @param end the log address that the next record will get
   * @param ordering the ordering stage, on which held effects run after a sync
   */
  public DurabilityBarrier(
      LogWriter logWriter, long end, Executor ordering, Peers peers, int replicas) {
    this.peers = peers;
    peerBudgets = Stream.generate(() -> new MessageBudget(HELD_MESSAGE_BYTES / replicas))
        .limit(replicas)
        .toList();
    this.logWriter = logWriter;
    this.ordering = ordering;
    this.end = end;
    syncTarget = end;
    syncRequested = end;
    durable = end;
  }

  /**
   * Adds a record to the log, and returns its address. All later effects wait until the record is
   * on disk.
   */
  public long log(byte[] record) {
    long address = logLazily(record);
    syncTarget = end;
    return address;
  }

  /**
   * Adds a record to the log without making effects wait for it, and returns its address. The
   * record reaches the disk with the next sync.
   */
  public long logLazily(byte[] record) {
    long address = end;
    unwritten.add(record);
    end += Log.storedSize(record);
    return address;
  }

  /**
   * Runs an effect once all records that it must wait for are on disk, which may be immediately.
   */
  public void afterDurable(Runnable effect) {
    if (held.isEmpty() && syncTarget <= durable) {
      effect.run();
    } else {
      held.add(new HeldEffect(syncTarget, effect));
    }
  }

  public void send(ReplicaId to, byte[] message) {
    peerBudgets.get(to.index()).send(message, bytes -> peers.send(to, bytes));
  }

  public void broadcast(byte[] message) {
    broadcastBudget.send(message, peers::broadcast);
  }

  /** Returns whether the record at a log address is on disk. */
  public boolean isDurable(long address) {
    return address < durable;
  }

  /** Returns whether any record that effects must wait for is not on disk yet. */
  public boolean isSyncing() {
    return syncTarget > durable;
  }

  /** Returns the address up to which the log is on disk. */
  public long durable() {
    return durable;
  }

  long end() {
    return end;
  }

  /** Returns whether so many bytes wait for a disk sync that no further batch should be logged. */
  public boolean isBacklogged() {
    return syncTarget - durable > BACKLOG_BYTES;
  }

  /**
   * Passes the new records to the log stage and requests a sync, if effects must wait for any of
   * them. Records that were only logged lazily are kept back to share that write, until the next
   * {@link #onTick}.
   */
  public void flush() {
    boolean needsSync = syncTarget > syncRequested;
    if (needsSync || (isLazyWriteDue && !unwritten.isEmpty())) {
      logWriter.write(
          unwritten, needsSync ? address -> ordering.execute(() -> onSynced(address)) : null);
      unwritten = new ArrayList<>();
      syncRequested = syncTarget;
    }
    isLazyWriteDue = false;
  }

  /** Makes the next {@link #flush} write all new records, even if none of them needs a sync. */
  public void onTick() {
    isLazyWriteDue = true;
  }

  private void onSynced(long address) {
    durable = address;
    while (!held.isEmpty() && held.element().address() <= durable) {
      held.remove().effect().run();
    }
  }
}
