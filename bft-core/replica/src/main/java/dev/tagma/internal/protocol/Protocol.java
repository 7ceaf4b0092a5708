package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.usig.Ui;
import java.util.List;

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
    ProtocolKind kind();

    /**
     * Rebuilds a protocol from the records that it logged, in their order. They begin at or before
     * its last {@link Protocol#oldestNeededRecord}.
     */
    Protocol<?> recover(Host host, List<LoggedRecord> records);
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

  void onCertified(Ui ui);

  /** Takes this replica's own checkpoint of a committed slot. */
  void onCheckpoint(Snapshot checkpoint);

  /** Does all that the events so far allow. It is called after each run of them. */
  void advance();

  /** Returns the view that this replica is active in. */
  long view();

  /** Returns the address below which the protocol's records may be dropped. */
  long oldestNeededRecord();
}
