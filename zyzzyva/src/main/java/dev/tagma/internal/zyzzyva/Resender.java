package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Reports;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.protocol.SignedCheckpoints;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.FillHole;
import dev.tagma.internal.zyzzyva.Message.Progress;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Repairs the loss of messages. Replicas tell each other where they stand, also when idle, and each
 * passes on what another lacks. So a faulty primary cannot starve a replica, nor keep two logs
 * apart, by speaking only to some.
 */
final class Resender {

  private final Host host;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final Reports<Progress> reports = new Reports<>();
  private final ResendBudget budget;
  private final Set<ReplicaId> filled = new HashSet<>();

  Resender(Host host, SignedCheckpoints<Message.Checkpoint> checkpoints) {
    this.host = host;
    this.checkpoints = checkpoints;
    budget = new ResendBudget(host);
  }

  /** Takes a tick, and what this replica has said that still waits for the others. */
  void onTick(Progress ours, List<? extends Message> open) {
    filled.clear();
    budget.onTick();
    reports.onTick(() -> host.broadcast(ours), () -> open.forEach(host::broadcast));
  }

  void onFillHole(ReplicaId peer, FillHole hole, NormalCase normalCase) {
    if (budget.allows(peer) && filled.add(peer)) {
      normalCase.orderFor(hole.known()).ifPresent(order -> budget.send(peer, order));
    }
  }

  /**
   * Resends only what the peer already lacked at its last report, and so is not merely on its way.
   *
   * @param installed the first certificate of the last view in which this replica was active
   * @param normalCase null between views
   */
  void onProgress(
      ReplicaId peer,
      Progress theirs,
      Progress ours,
      Confirmed installed,
      @Nullable NormalCase normalCase) {
    Progress before = reports.onReport(peer, ours).orElse(null);
    if (before == null || !budget.allows(peer)) {
      return;
    }
    if (theirs.stable() < before.stable()) {
      checkpoints.proof().ifPresent(proof -> budget.send(peer, new Message.Stable(proof)));
    }
    long view = theirs.ordered().view();
    if (view < installed.view() || (view == installed.view() && !theirs.active())) {
      budget.send(peer, installed.above(theirs.stable()));
    } else if (normalCase != null && theirs.active() && view == installed.view()) {
      if (theirs.ordered().slot() <= before.ordered().slot()) {
        onFillHole(peer, new FillHole(theirs.ordered()), normalCase);
      }
      if (Math.max(theirs.certified(), theirs.stable()) < before.certified()) {
        budget.send(peer, normalCase.best());
      }
    }
  }
}
