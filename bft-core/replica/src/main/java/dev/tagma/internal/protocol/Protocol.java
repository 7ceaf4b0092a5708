package dev.tagma.internal.protocol;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.usig.Ui;
import java.util.List;
import java.util.Set;

/**
 * A replication protocol: a state machine that one thread feeds with events, and whose effects all
 * go through its {@link Host}. It has no thread, lock, clock, file or source of randomness.
 *
 * @param <M> its messages
 */
public interface Protocol<M> {
  long TICK_MILLIS = 50;

  /** Starts a protocol. Implementations are found by {@link java.util.ServiceLoader}. */
  interface Factory {
    /** Returns the protocols that it can start. The host's cluster says which. */
    Set<ProtocolKind> kinds();

    /**
     * Rebuilds a protocol from the records that it logged, in their order. They begin at or before
     * its last complete {@link Protocol#logAgain}, so some may come twice.
     */
    Protocol<?> recover(Host host, List<Bytes> records);

    /**
     * Returns the records that a replica's log begins a new epoch with.
     *
     * @param records those that it logged in an earlier epoch, under any protocol
     */
    default List<Encodable> inherit(
        ReplicaId self, Cluster earlier, List<Bytes> records, Cluster next) {
      return List.of();
    }
  }

  /** Decodes and authenticates messages. It keeps no state, and runs on the verify pool. */
  interface Checker<M> {
    /**
     * Returns the message that the bytes hold.
     *
     * @throws dev.tagma.internal.codec.MalformedException if no correct replica sends them
     */
    M check(Decoder in);
  }

  Checker<M> checker();

  /** Takes a checked message from an authenticated peer, which need not be its author. */
  void onMessage(ReplicaId from, M message);

  /** Is called about every {@link #TICK_MILLIS}. */
  void onTick();

  default void onCertified(Ui ui) {
    throw new IllegalStateException("this protocol asks for no UI");
  }

  /**
   * Takes this replica's own checkpoint. If its slot is not final, the history may have left it
   * since.
   */
  void onCheckpoint(Snapshot checkpoint);

  /**
   * Says that someone waits for a slot of the history to be certified or committed, who cannot
   * complete without.
   */
  void onAsked(long slot);

  /**
   * Says that f+1 replicas have complained of every view below this. The host logs and spreads the
   * evidence.
   */
  void onComplaints(long firstOpenView);

  /**
   * Returns for each replica a value that its trusted counter has reached, and promises that this
   * replica can begin the next epoch at its own, if this one ends no later than a slot. Without
   * streams there is nothing to say.
   */
  default List<Long> holdCounters(long lastSlot) {
    return List.of();
  }

  /**
   * Has a {@link dev.tagma.internal.epoch.Renewal}'s content certified as a part of this replica's
   * stream. Returns false if it keeps none, so that the counter is free for anyone to use.
   */
  default boolean certifyInStream(Digest renewal) {
    return false;
  }

  /** Does all that the events so far allow. It is called after each run of them. */
  void advance();

  /** Returns the latest view that this replica has entered. */
  long view();

  /** Returns whether it has installed that view's base. */
  boolean isActive();

  /** Logs all that a recovery would need, so that its earlier records can be dropped. */
  void logAgain();
}
