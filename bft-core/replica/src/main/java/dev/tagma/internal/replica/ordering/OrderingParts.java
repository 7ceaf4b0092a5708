package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.replica.env.Environment;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogCompactor;
import dev.tagma.internal.replica.history.LogWriter;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.history.SlotIndex;
import dev.tagma.internal.replica.peer.Peers;
import dev.tagma.internal.replica.primary.Complaints;
import dev.tagma.internal.replica.primary.PrimaryTracker;
import dev.tagma.internal.replica.primary.ViewChangeTimer;
import java.util.concurrent.Executor;

/** Creates and connects the components of the ordering stage. Only that stage may use them. */
final class OrderingParts {
  final Peers peers = new Peers();
  final SlotIndex slotIndex;
  final DurabilityBarrier barrier;
  final LogCompactor compactor;
  final BatchExchange batches;
  final CompactBatches compactBatches;
  final ExecutionFeed feed;
  final CatchUp catchUp;
  final ViewInstaller viewInstaller;
  final Complaints complaints;
  final UsigLatencyTracker usigLatency;
  final PrimaryTracker primaryTracker;

  OrderingParts(
      ReplicaId self,
      Keyring keyring,
      Environment environment,
      ReplayedLog replayed,
      Executor stage,
      OrderingStage.Downstream downstream) {
    LogWriter logWriter = new LogWriter(replayed.log(), environment.stages().apply("log"));
    slotIndex = replayed.slotIndex();
    barrier = new DurabilityBarrier(
        logWriter, replayed.log().end(), stage, peers, keyring.cluster().size());
    compactor = new LogCompactor(keyring.cluster(), replayed, barrier, logWriter);
    batches = new BatchExchange(slotIndex, barrier, logWriter, peers);
    compactBatches = new CompactBatches(keyring.cluster(), peers, batches::onReceived);
    feed = new ExecutionFeed(replayed, barrier, logWriter, downstream);
    catchUp = new CatchUp(
        keyring.cluster().checkpointInterval(), slotIndex, barrier, peers, batches, feed);
    viewInstaller = new ViewInstaller(slotIndex, barrier, batches, feed, compactor::stableSlot);
    complaints = new Complaints(self, keyring, barrier, peers, replayed.complaints());
    usigLatency = new UsigLatencyTracker(environment.clock(), keyring.cluster().usigMillis());
    primaryTracker = new PrimaryTracker(
        self,
        keyring.cluster(),
        environment.clock(),
        new ViewChangeTimer(environment.timeoutMillis(), usigLatency::latencyMillis),
        peers,
        complaints,
        downstream::checkExecuted);
  }
}
