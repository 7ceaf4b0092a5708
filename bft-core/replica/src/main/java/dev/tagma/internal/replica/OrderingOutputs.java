package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.feed.CommitWatermarks;
import dev.tagma.internal.replica.ordering.OrderingStage;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Turns each call that the ordering stage makes to another stage into a task on that stage. See
 * {@link Stages} for the rules of their order.
 */
record OrderingOutputs(Supplier<Stages> stages, boolean witness)
    implements OrderingStage.Downstream {
  @Override
  public void certify(Usig usig, long counter, Digest message) {
    stages.get().usigStage().post(() -> {
      UsigCertificate ui = usig.createUi(counter, message);
      stages.get().ordering().post(() -> stages.get().ordering().onCertified(ui));
    });
  }

  @Override
  public void enterView(long view, boolean active, long readableFrom) {
    stages
        .get()
        .execution()
        .stage()
        .post(() -> stages.get().execution().enterView(view, active, readableFrom));
  }

  @Override
  public void checkExecuted(Envelope envelope, Consumer<Boolean> executed) {
    stages.get().execution().stage().post(envelope.header().client(), () -> {
      boolean answer = stages.get().execution().replyFromCache(envelope);
      stages.get().ordering().post(() -> executed.accept(answer));
    });
  }

  @Override
  public void execute(long slot, Digest history, Supplier<Batch> batch) {
    stages
        .get()
        .execution()
        .stage()
        .post(() -> stages.get().execution().execute(slot, history, batch));
  }

  @Override
  public void setWatermarks(CommitWatermarks watermarks) {
    stages.get().execution().stage().post(() -> stages.get().execution().onWatermarks(watermarks));
  }

  @Override
  public void rollBackTo(long slot) {
    stages.get().execution().stage().post(() -> stages.get().execution().rollBackTo(slot));
  }

  @Override
  public void undoAfter(long slot) {
    stages.get().execution().stage().post(() -> stages.get().execution().undoAfter(slot));
  }

  @Override
  public void stable(CheckpointId checkpoint) {
    if (witness) {
      stages.get().releaseUpTo(checkpoint);
    } else {
      // Go through the execution stage, so that the stable checkpoint cannot overtake a rollback
      // on its way to the checkpoint stage.
      stages.get().execution().stage().post(() -> {
        stages.get().execution().onStable(checkpoint.slot());
        stages.get().checkpointStage().post(() -> stages.get().checkpointer().onStable(checkpoint));
      });
    }
  }

  @Override
  public void fetch(CheckpointId checkpoint) {
    // Go through the execution stage, which must stop reading the store and the log before the
    // state transfer changes them.
    stages.get().execution().stage().post(() -> {
      Writes rest = stages.get().execution().suspend();
      stages.get().ordering().post(stages.get().ordering()::onSuspended);
      if (witness) {
        stages.get().ordering().post(() -> stages.get().ordering().onFetched(checkpoint));
      } else {
        stages
            .get()
            .checkpointStage()
            .post(() -> stages.get().checkpointer().fetch(checkpoint, rest));
      }
    });
  }

  @Override
  public void resume(CheckpointId checkpoint, long logEnd) {
    stages
        .get()
        .execution()
        .stage()
        .post(() -> stages.get().execution().resume(checkpoint, logEnd));
  }
}
