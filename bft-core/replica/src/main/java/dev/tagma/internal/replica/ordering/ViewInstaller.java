package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.protocol.HistoryWriter;
import dev.tagma.internal.protocol.ProtocolBatches;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.history.BatchIndex;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.SlotIndex;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.LongSupplier;

/**
 * Does the host's part of a view change: it logs the batches of each history that may become the
 * view's base, and installs the base that the protocol chooses.
 */
final class ViewInstaller {
  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final BatchExchange batches;
  private final ExecutionFeed feed;
  private final LongSupplier stableSlot;

  ViewInstaller(
      SlotIndex slotIndex,
      DurabilityBarrier barrier,
      BatchExchange batches,
      ExecutionFeed feed,
      LongSupplier stableSlot) {
    this.slotIndex = slotIndex;
    this.barrier = barrier;
    this.batches = batches;
    this.feed = feed;
    this.stableSlot = stableSlot;
  }

  /**
   * Logs the batches of a history segment, as {@link ProtocolBatches#log(HistorySegment)}
   * describes.
   */
  OptionalLong logBatches(HistorySegment segment) {
    long skipUpTo = Math.max(segment.start(), Math.max(stableSlot.getAsLong(), feed.committed()));
    long latest = 0;
    boolean complete = true;
    for (long slot = skipUpTo + 1; slot <= segment.end(); slot++) {
      // While the disk has a backlog, no further batch is logged. The protocol will call again.
      BatchIndex.LoggedBatch item = barrier.isBacklogged()
          ? slotIndex.batchIndex().find(slot, segment.batchAt(slot))
          : batches.findOrLog(slot, segment.batchAt(slot));
      complete &= item != null;
      latest = item == null ? latest : Math.max(latest, item.time());
    }
    if (!complete) {
      batches.want(batches.missing(segment, skipUpTo));
    }
    return complete ? OptionalLong.of(latest) : OptionalLong.empty();
  }

  /** Installs the view's base, as {@link HistoryWriter#installBase} describes. */
  boolean installBase(long view, HistorySegment base, Encodable record) {
    long stable = stableSlot.getAsLong();
    long slot = feed.committed();
    HistorySegment tail = new HistorySegment(slot, slotIndex.hashAt(slot), List.of());
    if (base.end() > stable || slot > stable) {
      if (slot < stable || logBatches(base).isEmpty()) {
        return false;
      }
      if (!base.passesThrough(slot, slotIndex.hashAt(slot))) {
        throw ExecutionFeed.contradiction("a new view's base");
      }
      // Keep the slots that the history shares with the base, so that they are not rolled back.
      while (slot < base.end() && slotIndex.passesThrough(slot + 1, base.hashAt(slot + 1))) {
        slot++;
      }
      tail = base.above(slot);
    }
    slotIndex.rebase(view, tail, record, barrier);
    return true;
  }
}
