package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.HistoryWriter;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogCompactor;
import dev.tagma.internal.replica.history.SlotIndex;
import java.util.function.Consumer;

/** Passes each of a protocol's changes to the history to the class that makes it. */
final class HostHistoryWriter implements HistoryWriter {
  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final Proposer proposer;
  private final BatchAppender appender;
  private final ViewInstaller viewInstaller;
  private final LogCompactor compactor;
  private final CatchUp catchUp;
  private final Consumer<Batch> onAccepted;

  HostHistoryWriter(
      SlotIndex slotIndex,
      DurabilityBarrier barrier,
      Proposer proposer,
      BatchAppender appender,
      ViewInstaller viewInstaller,
      LogCompactor compactor,
      CatchUp catchUp,
      Consumer<Batch> onAccepted) {
    this.slotIndex = slotIndex;
    this.barrier = barrier;
    this.proposer = proposer;
    this.appender = appender;
    this.viewInstaller = viewInstaller;
    this.compactor = compactor;
    this.catchUp = catchUp;
    this.onAccepted = onAccepted;
  }

  @Override
  public boolean propose() {
    return proposer.propose();
  }

  @Override
  public boolean isDurable() {
    return !slotIndex.knowsHashAt(slotIndex.end() - 1)
        || barrier.isDurable(slotIndex.entry(slotIndex.end()).address());
  }

  @Override
  public boolean append(Batch batch) {
    if (!appender.hasRoom()) {
      return false;
    }
    appender.append(batch);
    onAccepted.accept(batch);
    return true;
  }

  @Override
  public boolean installBase(long view, HistorySegment base, Encodable record) {
    // Catch up first. The slots up to a stable checkpoint on the history must count as final before
    // the base cuts anything.
    catchUp.advance(appender::hasRoom);
    return viewInstaller.installBase(view, base, record);
  }

  @Override
  public void stabilize(CheckpointId checkpoint) {
    compactor.stabilize(checkpoint);
    catchUp.add(checkpoint);
  }
}
