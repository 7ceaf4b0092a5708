package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Progress;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Reports;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.protocol.SignedCheckpoints;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Repairs the loss of messages. Replicas tell each other where they stand, also when idle, and each
 * repeats what another lacks.
 */
final class Resender {

  /** What this replica had when a peer's report came. */
  private record Standing(long voted, long stable) {}

  private final Host host;
  private final SignedCheckpoints<Checkpoint> checkpoints;
  private final Reports<Standing> reports = new Reports<>();

  private final ResendBudget budget;

  /**
   * Apart from the other, so that a peer that has installed a large NEW-VIEW gets votes at once.
   */
  private final ResendBudget newViewBudget;

  /** A NEW-VIEW can be large, and is slow to check. */
  private final Set<ReplicaId> toldOfTheView = new HashSet<>();

  Resender(Host host, SignedCheckpoints<Checkpoint> checkpoints) {
    this.host = host;
    this.checkpoints = checkpoints;
    budget = new ResendBudget(host);
    newViewBudget = new ResendBudget(host);
  }

  void onTick(Progress ours) {
    budget.onTick();
    newViewBudget.onTick();
    reports.onTick(() -> host.broadcast(ours), () -> {
      toldOfTheView.clear();
      checkpoints.sent().ifPresent(host::broadcast);
    });
  }

  /**
   * Resends only what the peer already lacked at its last report, and so is not merely on its way.
   *
   * @param installed that of the last view in which this replica was active, unless that is view 0
   * @param normalCase null between views
   */
  void onProgress(
      ReplicaId peer,
      Progress theirs,
      @Nullable NewView installed,
      @Nullable NormalCase normalCase) {
    Standing before = reports
        .onReport(
            peer,
            new Standing(normalCase == null ? 0 : normalCase.voted(), checkpoints.stableSlot()))
        .orElse(null);
    if (before == null || !budget.allows(peer)) {
      return;
    }
    if (theirs.stable() < before.stable()) {
      checkpoints.proof().ifPresent(proof -> budget.send(peer, new Stable(proof)));
    }
    long view = installed == null ? 0 : installed.view();
    if (theirs.view() < view || (theirs.view() == view && !theirs.active())) {
      if (installed != null && newViewBudget.allows(peer) && toldOfTheView.add(peer)) {
        newViewBudget.send(peer, installed);
      }
    } else if (normalCase != null && theirs.view() == view && theirs.committed() < before.voted()) {
      normalCase.repeat(theirs.committed()).forEach(message -> budget.send(peer, message));
    }
  }
}
