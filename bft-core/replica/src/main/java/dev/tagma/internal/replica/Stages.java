package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.replica.checkpoint.Checkpointer;
import dev.tagma.internal.replica.checkpoint.StateServer;
import dev.tagma.internal.replica.collect.ReplyCollector;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.replica.reconfig.EpochCertificateCollector;
import dev.tagma.internal.replica.reply.ExecutionStage;
import dev.tagma.internal.replica.vouch.EnvelopeIntake;
import dev.tagma.internal.stage.Stage;

/**
 * The stages of one replica, as they reach each other.
 *
 * <p>Each task has a <i>source</i>, which is usually the peer or client on whose behalf it is
 * posted. Tasks that are posted without one count as one source. A stage runs the tasks of one
 * source in the order in which they were posted, so two events stay in order only if they pass
 * through the same stages under the same source. The following events therefore take fixed routes,
 * without a source:
 *
 * <ul>
 *   <li>Slots, rollbacks, commit levels and views all go straight from ordering to execution. So
 *       execution drops a slot before it hears of the one that takes its place.
 *   <li>A stable checkpoint goes to the checkpoint stage by way of execution, as rollbacks do. So
 *       it cannot overtake a rollback, and be compared with a checkpoint that was undone.
 *   <li>A state transfer also starts by way of execution, which thus stops reading the store and
 *       the log before they change.
 *   <li>Abort messages go out by way of ordering, which holds them until the log is durable.
 * </ul>
 */
record Stages(
    OrderingStage ordering,
    ExecutionStage execution,
    Stage checkpointStage,
    Checkpointer checkpointer,
    Stage usigStage,
    Stage serveStage,
    StateServer stateServer,
    EpochCertificateCollector epochCertificates,
    EnvelopeIntake intake,
    ReplyCollector collector) {
  /**
   * Tells the execution and ordering stages that they can drop the writes and log records that a
   * checkpoint covers.
   */
  void releaseUpTo(CheckpointId checkpoint) {
    execution.stage().post(() -> execution.onStored(checkpoint));
    ordering.post(() -> ordering.onStored(checkpoint.slot()));
  }

  /**
   * Runs {@code order} on the execution stage, unless an envelope has been executed already. In
   * that case its client is sent the cached reply, and the permit is released.
   */
  void unlessExecuted(Principal sender, Envelope envelope, MemoryPermit permit, Runnable order) {
    execution.stage().post(sender, () -> {
      if (execution.replyFromCache(envelope)) {
        permit.release();
      } else {
        order.run();
      }
    });
  }
}
