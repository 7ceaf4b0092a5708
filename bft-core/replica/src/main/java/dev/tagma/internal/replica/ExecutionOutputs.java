package dev.tagma.internal.replica;

import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.execution.SlotReport;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.reply.CollectableReply;
import dev.tagma.internal.replica.reply.ExecutionStage;
import dev.tagma.internal.store.Writes;
import java.util.List;
import java.util.function.Supplier;

/**
 * Turns each call that the execution stage makes to another stage into a task on that stage. See
 * {@link Stages} for the rules of their order.
 */
record ExecutionOutputs(Supplier<Stages> stages) implements ExecutionStage.Downstream {
  @Override
  public void reexecuteFrom(long slot) {
    stages.get().ordering().post(() -> stages.get().ordering().repeatFrom(slot));
  }

  @Override
  public void onRolledBack(long slot) {
    stages.get().checkpointStage().post(() -> stages.get().checkpointer().rollBackTo(slot));
  }

  @Override
  public void requestSlowPath(long slot) {
    stages.get().ordering().post(() -> stages.get().ordering().requestSlowPath(slot));
  }

  @Override
  public void onSlotExecuted(
      long slot, Digest history, List<Envelope> envelopes, SlotReport report) {
    stages.get().ordering().post(() -> {
      stages.get().ordering().onExecuted(slot, history, envelopes, report);
      stages.get().intake().onSlotExecuted();
    });
  }

  @Override
  public void collect(List<CollectableReply> replies) {
    stages.get().ordering().post(() -> stages.get().collector().onOwnReplies(replies));
  }

  @Override
  public void send(ReplicaId to, AbortMessage message) {
    stages
        .get()
        .ordering()
        .post(() -> stages.get().ordering().sendOnceDurable(to, new PeerMessage.OfAbort(message)));
  }

  @Override
  public void logAbort(AbortMessage record, Runnable then) {
    stages.get().ordering().post(() -> stages.get().ordering().logAbort(record, then));
  }

  @Override
  public void fetchState() {
    stages.get().ordering().post(stages.get().ordering()::fetchStateUnlessFetching);
  }

  @Override
  public void onCheckpointDue(long slot, Digest history, Writes writes) {
    stages
        .get()
        .checkpointStage()
        .post(() -> stages.get().checkpointer().onFrozen(slot, history, writes));
  }
}
