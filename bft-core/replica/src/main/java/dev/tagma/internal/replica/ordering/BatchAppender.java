package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.SlotIndex;
import java.util.function.LongConsumer;

/**
 * Logs batches and appends them to the history. It also says when the history must stop growing, so
 * that the log stays bounded.
 */
final class BatchAppender {
  /**
   * While a stable checkpoint waits to be stored, the history may grow to at most this many windows
   * beyond the state on disk.
   */
  static final int UNSTORED_WINDOWS = 6;

  private final CheckpointInterval interval;
  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final ExecutionFeed feed;
  private final CompactBatches compactBatches;
  private final ReplicaListener listener;
  private final LongConsumer onCommitHint;

  BatchAppender(
      CheckpointInterval interval,
      SlotIndex slotIndex,
      DurabilityBarrier barrier,
      ExecutionFeed feed,
      CompactBatches compactBatches,
      ReplicaListener listener,
      LongConsumer onCommitHint) {
    this.interval = interval;
    this.slotIndex = slotIndex;
    this.barrier = barrier;
    this.feed = feed;
    this.compactBatches = compactBatches;
    this.listener = listener;
    this.onCommitHint = onCommitHint;
  }

  /**
   * Returns whether another batch may be logged, which is not so while the log is too far ahead of
   * the disk or of the stored state.
   */
  boolean hasRoom() {
    // The limit on unstored slots applies only while a stable checkpoint waits to be stored.
    // Otherwise the stored state cannot advance without more slots, and the wait would never end.
    long unstoredSlots = (long) UNSTORED_WINDOWS * interval.window();
    return !barrier.isBacklogged()
        && (slotIndex.end() < feed.stored() + unstoredSlots || !feed.willStore());
  }

  /** Appends a batch as the next slot. The caller must have checked {@link #hasRoom}. */
  void append(Batch batch) {
    slotIndex.append(batch, barrier);
    listener.onBatch(batch);
    batch.envelopes().forEach(compactBatches::forget);
    if (batch.hasCommitHint()) {
      onCommitHint.accept(slotIndex.end());
    }
  }
}
