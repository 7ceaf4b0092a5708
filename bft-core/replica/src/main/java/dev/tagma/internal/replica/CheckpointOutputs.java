package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.replica.checkpoint.Checkpointer;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.OrderedStore;
import java.util.Optional;
import java.util.function.Supplier;

/**
 * Turns each call that the checkpoint stage makes to another stage into a task on that stage. See
 * {@link Stages} for the rules of their order.
 */
record CheckpointOutputs(Supplier<Stages> stages, StoredState state, ClusterConfig cluster)
    implements Checkpointer.Downstream {
  @Override
  public void onCheckpointHashed(CheckpointId checkpoint) {
    stages.get().ordering().post(() -> stages.get().ordering().onCheckpoint(checkpoint));
    stages.get().execution().stage().post(() -> stages.get().execution().onHashed(checkpoint));
  }

  @Override
  public void onStateDiverged(long slot) {
    stages.get().execution().stage().post(() -> stages.get().execution().onDiverged(slot));
    stages.get().ordering().post(stages.get().ordering()::fetchState);
  }

  @Override
  public void onFetchProgress(int percent) {
    stages.get().execution().stage().post(() -> stages.get().execution().onFetchProgress(percent));
  }

  @Override
  public void postToCheckpointStage(Runnable task) {
    stages.get().checkpointStage().post(task);
  }

  @Override
  public void onFetchStalled() {
    stages.get().ordering().post(stages.get().ordering()::onFetchStalled);
  }

  @Override
  public void onCheckpointFetched(CheckpointId checkpoint, OrderedStore.Pinned pinned) {
    publishStored(checkpoint, pinned);
    stages.get().ordering().post(() -> stages.get().ordering().onFetched(checkpoint));
  }

  @Override
  public void send(Principal peer, PeerMessage message) {
    byte[] encoded = message.encode();
    stages.get().ordering().post(() -> stages.get().ordering().peers().send(peer, encoded));
  }

  @Override
  public void onCheckpointStored(CheckpointId checkpoint, OrderedStore.Pinned pinned) {
    publishStored(checkpoint, pinned);
    stages.get().releaseUpTo(checkpoint);
  }

  /**
   * Offers a stored checkpoint to peers for state transfer, and has it signed if it closes the
   * epoch. This must run on the checkpoint stage, while the store still holds that checkpoint.
   */
  private void publishStored(CheckpointId checkpoint, OrderedStore.Pinned pinned) {
    Optional<ConfigChange> change = state.changeEndingEpoch(cluster);
    stages.get().serveStage().post(() -> stages.get().stateServer().onStored(checkpoint, pinned));
    stages
        .get()
        .ordering()
        .post(() -> stages.get().epochCertificates().onStored(checkpoint, change));
  }
}
