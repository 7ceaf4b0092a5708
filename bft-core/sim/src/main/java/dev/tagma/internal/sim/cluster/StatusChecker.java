package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.network.ScriptedPeer;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;

/**
 * A client that polls the status of every correct replica, as an operator would. It checks that the
 * replicas have equal state roots at equal slots, and also equal history hashes if the protocol
 * never rolls back.
 */
final class StatusChecker extends ScriptedPeer {
  private static final long POLL_MILLIS = 100;
  private static final byte[] STATUS_REQUEST = new ToReplica.AskStatus().encode();

  private final Simulation sim;
  private final Map<ReplicaId, ToClient.Status> latest = new TreeMap<>();
  /** The first history hash that was reported for each executed slot in this epoch. */
  private final Map<Long, Digest> histories = new HashMap<>();
  /** The first state root that was reported for each stored checkpoint, by slot. */
  private final Map<Long, Digest> roots = new HashMap<>();

  private boolean rolledBack;
  private boolean changedView;
  private boolean hasNewStatus;

  StatusChecker(Simulation sim) {
    this.sim = sim;
    sim.scheduler()
        .every(
            POLL_MILLIS,
            () -> true,
            () -> sim.cluster().replicas().stream()
                .filter(sim::isCorrect)
                .forEach(replica -> sendTo(replica, STATUS_REQUEST)));
  }

  /**
   * Forgets the statuses and history hashes of the epoch that has ended. The next epoch reuses the
   * slots after the closing checkpoint for other batches.
   */
  void onEpoch() {
    latest.clear();
    histories.clear();
  }

  /**
   * Returns the latest status of each correct replica that has answered in this epoch. Callers may
   * remove entries.
   */
  Map<ReplicaId, ToClient.Status> latest() {
    return latest;
  }

  /** Returns whether a status has arrived since the last call of this method. */
  boolean checkAndClearNewStatus() {
    boolean had = hasNewStatus;
    hasNewStatus = false;
    return had;
  }

  boolean hasChangedView() {
    return changedView;
  }

  boolean hasRolledBack() {
    return rolledBack;
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    permit.release();
    ReplicaId replica = (ReplicaId) link.peer();
    if (sim.isCorrect(replica)
        && Decoder.decode(message, ToClient::read) instanceof ToClient.Status status) {
      latest.put(replica, status);
      hasNewStatus = true;
      rolledBack |= status.rollbacks() > 0;
      changedView |= status.executed().view() > 0;
      if (!status.fetching()) {
        ViolationError.checkAgreed(
            roots, status.stored().slot(), status.stored().root(), "stored states");
      }
      if (!sim.cluster().protocol().mayRollBack()) {
        ViolationError.checkAgreed(
            histories, status.executed().slot(), status.executed().history(), "executed histories");
      }
    }
  }
}
