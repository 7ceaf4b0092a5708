package dev.tagma.internal.replica.history;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.HistorySegment;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.LongConsumer;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * This replica's history, kept as an index from each slot to its batch in the log. A batch stays in
 * memory only until it has been executed, and only within a byte budget. Otherwise it is read from
 * the log when it is needed.
 */
public final class SlotIndex implements History {
  private static final long CACHE_BYTES = 32 << 20;

  /**
   * One slot of the history.
   *
   * @param history the history hash at this slot
   * @param address the log address of the record that assigned the batch to the slot. That record
   *     follows the batch's own, so the batch is on disk once that record is
   * @param cumulativeBytes the bytes of this batch and of the batches before it, counted from an
   *     arbitrary slot. Only differences are meaningful
   */
  public record IndexedSlot(
      long slot,
      Digest history,
      BatchIndex.LoggedBatch batch,
      long address,
      long cumulativeBytes) {}

  private final NavigableMap<Long, IndexedSlot> entries = new TreeMap<>();
  private final BatchIndex batchIndex = new BatchIndex();
  private final NavigableMap<Long, Batch> cache = new TreeMap<>();
  private long cachedBytes;

  /**
   * The slot just before the first entry. {@link #startHistory} is the history hash at that slot.
   */
  private long start;

  private Digest startHistory;
  private long end;

  /** The view whose base was installed last, and to which the history therefore belongs. */
  private long view;

  private LongConsumer cutListener = slot -> {};

  SlotIndex(CheckpointId stored) {
    start = stored.slot();
    startHistory = stored.history();
    end = start;
  }

  @Override
  public long end() {
    return end;
  }

  @Override
  public Digest hashAt(long slot) {
    return slot == start ? startHistory : entry(slot).history();
  }

  @Override
  public Digest batchAt(long slot) {
    return entry(slot).batch().digest();
  }

  /** Returns whether {@link #hashAt} may be called for a slot. */
  public boolean knowsHashAt(long slot) {
    return start <= slot && slot <= end;
  }

  @Override
  public boolean passesThrough(long slot, Digest history) {
    return knowsHashAt(slot) && hashAt(slot).equals(history);
  }

  public IndexedSlot entry(long slot) {
    return requireNonNull(entries.get(slot));
  }

  public BatchIndex batchIndex() {
    return batchIndex;
  }

  public @Nullable Batch cached(long slot) {
    return cache.get(slot);
  }

  /** Returns the total bytes of the history's batches after a slot. */
  public long bytesAfter(long slot) {
    if (slot >= end) {
      return 0;
    }
    IndexedSlot first = entry(slot + 1);
    return entry(end).cumulativeBytes()
        - first.cumulativeBytes()
        + first.batch().bytes();
  }

  /**
   * Logs a batch for a slot, unless the log already has it for that slot. The history does not
   * change until {@link #assignSlot} or {@link #rebase} puts the batch in that slot.
   */
  public BatchIndex.LoggedBatch logBatch(long slot, Batch batch, DurabilityBarrier barrier) {
    BatchIndex.LoggedBatch item = batchIndex.find(slot, batch.digest());
    if (item == null) {
      byte[] record = LogRecords.ofBatch(slot, batch);
      item = new BatchIndex.LoggedBatch(
          slot, batch.digest(), batch.time(), barrier.log(record), record.length);
      batchIndex.add(item);
    }
    return item;
  }

  public void append(Batch batch, DurabilityBarrier barrier) {
    assignSlot(logBatch(end + 1, batch, barrier), barrier);
    if (cachedBytes + batch.size() <= CACHE_BYTES) {
      cache.put(end, batch);
      cachedBytes += batch.size();
    }
  }

  /**
   * Assigns a logged batch to its slot, and logs that. The slot must be at most one past the end of
   * the history. It becomes the last slot, so any later slots are dropped.
   */
  public void assignSlot(BatchIndex.LoggedBatch item, DurabilityBarrier barrier) {
    Digest previous = hashAt(item.slot() - 1);
    add(item, previous, barrier.log(LogRecords.ofSlot(item.slot(), previous, item.digest())));
  }

  /**
   * Installs the view's base: it replaces the history after the segment's start with the segment,
   * and logs that together with the protocol's record. The segment must start on the history, and
   * its batches must be in the log.
   */
  public void rebase(
      long newView, HistorySegment segment, Encodable protocolRecord, DurabilityBarrier barrier) {
    view = newView;
    applyBase(segment, barrier.log(LogRecords.ofBase(view, segment, protocolRecord)));
  }

  public long view() {
    return view;
  }

  void replayView(long logged) {
    view = logged;
  }

  /**
   * Sets the one listener that is told whenever the history is cut back to one of its slots, with
   * the last slot that remains. It is not told when {@link #setEnd} starts an empty history
   * elsewhere. It is called in the middle of the change, so it must not change the history itself.
   */
  public void setCutListener(LongConsumer listener) {
    cutListener = listener;
  }

  /** Makes the history end at a slot, as {@link #setEnd} does, and logs that change. */
  public void logAndSetEnd(long slot, Digest history, DurabilityBarrier barrier) {
    barrier.log(LogRecords.ofEnd(slot, history));
    setEnd(slot, history);
  }

  /**
   * Makes the history end at the given slot and history hash. If the history passes through there,
   * its later slots are dropped. Otherwise all slots are dropped, and an empty history starts
   * there.
   */
  void setEnd(long slot, Digest history) {
    if (passesThrough(slot, history)) {
      if (slot < end) {
        cutListener.accept(slot);
        entries.tailMap(slot, false).clear();
        uncache(cache.tailMap(slot, false));
      }
    } else {
      entries.clear();
      uncache(cache);
      start = slot;
      startHistory = history;
    }
    end = slot;
  }

  void replayBatch(BatchIndex.LoggedBatch item) {
    batchIndex.add(item);
  }

  /**
   * Applies the log record of a view's base to the index, both when the record is written and when
   * it is replayed.
   */
  void applyBase(HistorySegment segment, long address) {
    setEnd(segment.start(), segment.hashAt(segment.start()));
    for (long slot = segment.start() + 1; slot <= segment.end(); slot++) {
      applySlot(slot, segment.hashAt(slot - 1), segment.batchAt(slot), address);
    }
  }

  /**
   * Applies a logged assignment of a batch to a slot, which becomes the last slot of the history.
   */
  void applySlot(long slot, Digest previous, Digest batch, long address) {
    BatchIndex.LoggedBatch item = batchIndex.find(slot, batch);
    if (item == null) {
      // The batch was in a log segment that has been dropped, so the slot is no longer needed. Only
      // its history hash is kept.
      setEnd(slot, Position.extend(previous, batch));
    } else {
      add(item, previous, address);
    }
  }

  /** Drops the batches up to a slot from memory. They can still be read from the log. */
  public void uncache(long slot) {
    uncache(cache.headMap(slot, true));
  }

  private void uncache(Map<Long, Batch> batches) {
    batches.values().forEach(batch -> cachedBytes -= batch.size());
    batches.clear();
  }

  /**
   * Removes slots from the start of the history, oldest first, until {@code mayDrop} rejects one.
   */
  void trim(LongPredicate mayDrop) {
    while (start < end && mayDrop.test(start + 1)) {
      startHistory = requireNonNull(entries.remove(++start)).history();
    }
    batchIndex.dropUpTo(start);
  }

  private void add(BatchIndex.LoggedBatch item, Digest previous, long address) {
    setEnd(item.slot() - 1, previous);
    long cumulativeBytes = (start == end ? 0 : entry(end).cumulativeBytes()) + item.bytes();
    end = item.slot();
    entries.put(
        end,
        new IndexedSlot(
            end, Position.extend(previous, item.digest()), item, address, cumulativeBytes));
  }
}
