package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.replica.viewchange.ComplaintTally;
import dev.tagma.internal.replica.viewchange.PrimaryTracker;

/**
 * Passes the peers' messages outside the protocol to the components of the ordering stage. Each
 * method runs on that stage.
 */
public final class PeerMessageHandler {
  private final ClusterConfig cluster;
  private final OrderingStage ordering;
  private final BatchExchange batches;
  private final CompactBatches compactBatches;
  private final CatchUp catchUp;
  private final PrimaryTracker primaryTracker;
  private final ComplaintTally complaints;
  private final BatchClock batchClock;

  PeerMessageHandler(
      ClusterConfig cluster,
      OrderingStage ordering,
      BatchExchange batches,
      CompactBatches compactBatches,
      CatchUp catchUp,
      PrimaryTracker primaryTracker,
      ComplaintTally complaints,
      BatchClock batchClock) {
    this.cluster = cluster;
    this.ordering = ordering;
    this.batches = batches;
    this.compactBatches = compactBatches;
    this.catchUp = catchUp;
    this.primaryTracker = primaryTracker;
    this.complaints = complaints;
    this.batchClock = batchClock;
  }

  public void onOffer(ReplicaId from, PeerMessage.Offer offer) {
    batches.onReceived(from, offer.batch());
  }

  public void onCompactBatch(ReplicaId from, PeerMessage.CompactBatch compact) {
    compactBatches.onCompactBatch(from, compact);
  }

  public void onWantBatches(ReplicaId from, PeerMessage.WantBatches want) {
    compactBatches.onBatchesWantedBy(from);
    batches.serve(from, want.digests());
  }

  public void onWantHistory(ReplicaId from, PeerMessage.WantHistory want) {
    catchUp.serve(from, want);
  }

  public void onHistoryPart(ReplicaId from, PeerMessage.HistoryPart part) {
    catchUp.receive(from, part);
  }

  public void onForward(ReplicaId from, PeerMessage.Forward forward) {
    primaryTracker.onForward(from, forward.envelope());
  }

  public void onRunningTime(ReplicaId from, PeerMessage.RunningTime time) {
    batchClock.onReport(from, time.millis());
  }

  public void onLagging(ReplicaId from, PeerMessage.Lagging lagging) {
    primaryTracker.onLagging(from, lagging.executed());
  }

  public void onSteppingDown(ReplicaId from, PeerMessage.SteppingDown step) {
    if (from.equals(cluster.primary(step.view()))) {
      ordering.complainIfInView(step.view(), "it is about to recover");
    }
  }

  public void onComplained(PeerMessage.Complained complained) {
    complaints.receive(complained.complaints());
    ordering.protocol().onComplaints(complaints.firstOpenView());
  }
}
