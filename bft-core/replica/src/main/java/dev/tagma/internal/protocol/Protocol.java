package dev.tagma.internal.protocol;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import java.util.List;
import java.util.Set;

/**
 * A replication protocol, such as PBFT or MinBFT, written as a deterministic state machine. The
 * replica feeds it events, and it acts only through its {@link Host} and, if it has streams, its
 * {@link TrustedCounter}. It has no thread, lock, clock, file or source of randomness of its own,
 * so the simulator can run it unchanged.
 *
 * <p>The ordering stage calls all event methods, on one thread at a time. After a series of events
 * it calls {@link #advance}, so an event method need only record what has happened.
 *
 * @param <M> the type of the protocol's messages
 */
public interface Protocol<M> {
  /**
   * The interval between calls of {@link #onTick}. A protocol measures time only by counting ticks.
   */
  long TICK_MILLIS = 50;

  /** Creates protocol instances. Implementations are found by {@link java.util.ServiceLoader}. */
  interface Factory {
    /**
     * Returns the protocols that this factory implements. The host's configuration says which of
     * them to create.
     */
    Set<ProtocolKind> kinds();

    /**
     * Creates the protocol, and restores its state from the records that it logged before the
     * replica last stopped.
     *
     * @param counter the trusted counter, which the factory passes on only to a protocol with
     *     streams
     * @param records the protocol's records, in the order in which they were logged. They begin at
     *     or before the last completed {@link Protocol#logAgain}, so some may occur twice
     */
    Protocol<?> replay(Host host, TrustedCounter counter, List<Bytes> records);

    /**
     * Returns the protocol records with which a replica's log begins a new epoch. All other records
     * of the earlier epoch are discarded. MinBFT uses this to continue a stream without a gap.
     *
     * @param earlier the configuration under which {@code records} were logged, which may name a
     *     different protocol
     * @param records the protocol records that the replica logged in the earlier epoch
     */
    default List<Encodable> inherit(
        ReplicaId self, ClusterConfig earlier, List<Bytes> records, ClusterConfig next) {
      return List.of();
    }
  }

  /**
   * Decodes and authenticates a protocol's messages. It runs on the verify stage, on several
   * threads at once, so it must keep no state.
   */
  interface Checker<M> {
    /**
     * Decodes one message, and checks its signatures and certificates.
     *
     * @throws dev.tagma.internal.codec.MalformedException if no correct replica would send these
     *     bytes. The sender's connection is then closed
     */
    M check(Decoder in);
  }

  /** Returns the checker that every message must pass before it reaches {@link #onMessage}. */
  Checker<M> checker();

  /**
   * Handles a message that has passed the {@link Checker}.
   *
   * @param from the authenticated peer that sent the message. It need not be the author, since
   *     replicas pass on each other's messages
   */
  void onMessage(ReplicaId from, M message);

  /**
   * Tells the protocol that about {@link #TICK_MILLIS} have passed. Ticks are skipped while the
   * process is paused or overloaded.
   */
  void onTick();

  /**
   * Tells the protocol that this replica has computed a checkpoint, for which it can now send
   * CHECKPOINT. Unless the slot is final, a view change may have replaced it in the meantime, so
   * the protocol must check that the checkpoint still lies on the history.
   */
  void onCheckpoint(CheckpointId checkpoint);

  /**
   * Asks the protocol to start the slow path for a slot of the history. A client, a read or a
   * checkpoint cannot complete until that slot has committed or has a commit certificate.
   */
  void onSlowPathRequested(long slot);

  /**
   * Tells the protocol that complaints of f+1 replicas have ended every view below
   * {@code firstOpenView}. A protocol that is in such a view starts a view change. The host logs
   * the complaints and passes them on to peers. This is called often, usually with an unchanged
   * value.
   */
  void onComplaints(long firstOpenView);

  /** Returns this protocol's part in key renewals and changes of epoch. */
  default StreamRules streamRules() {
    return NoStreamRules.INSTANCE;
  }

  /**
   * Takes every step that the events so far allow, such as proposing, voting and committing. It is
   * called once after each series of events, so that one message or disk sync can cover many of
   * them.
   */
  void advance();

  /**
   * Returns the latest view that this replica has entered, whether or not it is active there yet.
   */
  long view();

  /**
   * Returns whether this replica has installed the base of its current {@link #view}. It is false
   * during a view change.
   */
  boolean isActive();

  /**
   * Logs again every record that {@link Factory#replay} would need to restore the current state.
   * The host calls this before it drops older parts of the log.
   */
  void logAgain();
}
