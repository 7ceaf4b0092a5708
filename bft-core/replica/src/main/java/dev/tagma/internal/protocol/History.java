package dev.tagma.internal.protocol;

import dev.tagma.internal.codec.Digest;
import java.util.stream.LongStream;

/**
 * A protocol's read-only access to this replica's history: the sequence of batches, slot by slot.
 * Old slots are dropped, so the history starts after some final slot, and holds every slot from
 * there to its end. It may start before the highest stable checkpoint, or not have reached that
 * checkpoint yet.
 */
public interface History {
  /** Returns the last slot of the history. */
  long end();

  /**
   * Returns the history hash at a slot. The slot must be in the history, or be the slot just before
   * the history's first.
   */
  Digest hashAt(long slot);

  /** Returns the digest of the batch in a slot, which must be in the history. */
  Digest batchAt(long slot);

  /**
   * Returns whether the history has the given history hash at the given slot. Returns false for a
   * slot whose hash {@link #hashAt} does not know.
   */
  boolean passesThrough(long slot, Digest history);

  /** Returns the part of the history after a slot, whose hash {@link #hashAt} must know. */
  default HistorySegment above(long slot) {
    return new HistorySegment(
        slot,
        hashAt(slot),
        LongStream.rangeClosed(slot + 1, end()).mapToObj(this::batchAt).toList());
  }
}
