package dev.tagma.internal.pbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.pbft.Message.Checkpoint;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Progress;
import dev.tagma.internal.pbft.Message.Stable;
import dev.tagma.internal.protocol.ProgressPacer;
import dev.tagma.internal.protocol.ProtocolNetwork;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.protocol.SignedCheckpoints;
import java.util.HashSet;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Resends the PBFT messages that peers have missed. Replicas send each other progress reports, even
 * when idle, and each replica answers a report with the messages that its sender lacks. The PBFT
 * paper leaves retransmission out (section 4).
 */
final class Resender {

  /**
   * This replica's last voted slot and stable checkpoint slot, at the time when a peer's progress
   * report arrived.
   */
  private record OwnProgress(long voted, long stable) {}

  private final ProtocolNetwork network;
  private final SignedCheckpoints<Checkpoint> checkpoints;
  private final ProgressPacer<OwnProgress> pacer = new ProgressPacer<>();

  private final ResendBudget budget;

  /**
   * The byte budget for resending NEW-VIEWs. It is separate from {@code budget}, so that a peer
   * that has just installed a large NEW-VIEW is sent the view's votes at once.
   */
  private final ResendBudget newViewBudget;

  /**
   * The peers that have been sent the NEW-VIEW since this set was last cleared, which happens every
   * 300 ms. A NEW-VIEW can be large and is slow to check, so it is not resent for every report.
   */
  private final Set<ReplicaId> sentNewViewTo = new HashSet<>();

  Resender(ProtocolNetwork network, SignedCheckpoints<Checkpoint> checkpoints) {
    this.network = network;
    this.checkpoints = checkpoints;
    budget = new ResendBudget(network);
    newViewBudget = new ResendBudget(network);
  }

  /**
   * Broadcasts this replica's progress report at intervals, and less often its last CHECKPOINT,
   * until that checkpoint is stable.
   */
  void onTick(Progress ours) {
    budget.onTick();
    newViewBudget.onTick();
    pacer.onTick(() -> network.broadcast(ours), () -> {
      sentNewViewTo.clear();
      checkpoints.sent().ifPresent(network::broadcast);
    });
  }

  /**
   * Answers a peer's progress report with what the peer lacks: the stable checkpoint, and either
   * the NEW-VIEW or this replica's votes. A checkpoint or votes are resent only if this replica had
   * them at the peer's previous report, since newer messages may still be in transit.
   *
   * @param installedNewView the NEW-VIEW of the last view in which this replica was active, or null
   *     for view 0
   * @param normalCase null during a view change
   */
  void onProgress(
      ReplicaId peer,
      Progress theirs,
      @Nullable NewView installedNewView,
      @Nullable NormalCase normalCase) {
    OwnProgress oursAtLastReport = pacer
        .onReport(
            peer,
            new OwnProgress(normalCase == null ? 0 : normalCase.voted(), checkpoints.stableSlot()))
        .orElse(null);
    if (oursAtLastReport == null || !budget.allows(peer)) {
      return;
    }
    if (theirs.stable() < oursAtLastReport.stable()) {
      checkpoints
          .certificate()
          .ifPresent(certificate -> budget.send(peer, new Stable(certificate)));
    }
    long view = installedNewView == null ? 0 : installedNewView.view();
    if (theirs.view() < view || (theirs.view() == view && !theirs.active())) {
      if (installedNewView != null && newViewBudget.allows(peer) && sentNewViewTo.add(peer)) {
        newViewBudget.send(peer, installedNewView);
      }
    } else if (normalCase != null
        && theirs.view() == view
        && theirs.committed() < oursAtLastReport.voted()) {
      normalCase
          .messagesToResend(theirs.committed())
          .forEach(message -> budget.send(peer, message));
    }
  }
}
