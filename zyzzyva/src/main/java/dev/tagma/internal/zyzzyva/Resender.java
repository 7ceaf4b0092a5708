package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.protocol.ProgressPacer;
import dev.tagma.internal.protocol.ProtocolNetwork;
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
 * Resends the Zyzzyva messages that peers have missed. Replicas send each other progress reports,
 * even when idle, and each replica answers a report with the messages that its sender lacks. A
 * faulty primary that sends ORDERs to only some replicas therefore cannot starve the others, or
 * hide that it has ordered two different histories.
 *
 * <p>This takes the place of broadcasting a FILL-HOLE that the primary has not answered, in section
 * 4.3.2, step 3, of the Zyzzyva dissertation (Kotla, 2008).
 */
final class Resender {

  private final ProtocolNetwork network;
  private final SignedCheckpoints<Message.Checkpoint> checkpoints;
  private final ProgressPacer<Progress> pacer = new ProgressPacer<>();
  private final ResendBudget budget;
  /**
   * The peers whose FILL-HOLE or progress report has been checked for missing ORDERs in this tick
   * of 50 ms. Each peer gets at most one ORDER per tick.
   */
  private final Set<ReplicaId> filledThisTick = new HashSet<>();

  Resender(ProtocolNetwork network, SignedCheckpoints<Message.Checkpoint> checkpoints) {
    this.network = network;
    this.checkpoints = checkpoints;
    budget = new ResendBudget(network);
  }

  /**
   * Broadcasts this replica's progress report at intervals, and less often its pending messages.
   *
   * @param pending the messages of this replica that its peers may still need, such as a VOTE that
   *     has no certificate yet
   */
  void onTick(Progress ours, List<? extends Message> pending) {
    filledThisTick.clear();
    budget.onTick();
    pacer.onTick(() -> network.broadcast(ours), () -> pending.forEach(network::broadcast));
  }

  void onFillHole(ReplicaId peer, FillHole hole, NormalCase normalCase) {
    if (budget.allows(peer) && filledThisTick.add(peer)) {
      normalCase.orderFor(hole.known()).ifPresent(order -> budget.send(peer, order));
    }
  }

  /**
   * Answers a peer's progress report with what the peer lacks: the stable checkpoint, the view's
   * base, an ORDER or a commit certificate. A checkpoint or a certificate is resent only if the
   * peer lacks what this replica had at the peer's previous report, since newer messages may still
   * be in transit. An ORDER is also resent to a peer that has reached exactly the slot that this
   * replica had then, if their positions now differ, which exposes a primary that has ordered two
   * histories.
   *
   * @param installedBase the base of the last view in which this replica was active, with its
   *     CONFIRMs
   * @param normalCase null during a view change
   */
  void onProgress(
      ReplicaId peer,
      Progress theirs,
      Progress ours,
      Confirmed installedBase,
      @Nullable NormalCase normalCase) {
    Progress oursAtLastReport = pacer.onReport(peer, ours).orElse(null);
    if (oursAtLastReport == null || !budget.allows(peer)) {
      return;
    }
    if (theirs.stable() < oursAtLastReport.stable()) {
      checkpoints
          .certificate()
          .ifPresent(certificate -> budget.send(peer, new Message.Stable(certificate)));
    }
    long view = theirs.ordered().view();
    if (view < installedBase.view() || (view == installedBase.view() && !theirs.active())) {
      budget.send(peer, installedBase.above(theirs.stable()));
    } else if (normalCase != null && theirs.active() && view == installedBase.view()) {
      if (theirs.ordered().slot() <= oursAtLastReport.ordered().slot()) {
        onFillHole(peer, new FillHole(theirs.ordered()), normalCase);
      }
      if (Math.max(theirs.certificateSlot(), theirs.stable())
          < oursAtLastReport.certificateSlot()) {
        budget.send(peer, normalCase.bestCertificate());
      }
    }
  }
}
