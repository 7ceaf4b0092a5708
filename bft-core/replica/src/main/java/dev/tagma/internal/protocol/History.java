package dev.tagma.internal.protocol;

import dev.tagma.internal.codec.Digest;
import java.util.stream.LongStream;

/**
 * A replica's log of batches, as a protocol reads it. It holds every slot above a stable
 * checkpoint.
 */
public interface History {
  /** Returns the last slot. */
  long end();

  /** Returns the hash of the history up to a slot, which may also be that of the checkpoint. */
  Digest hashAt(long slot);

  Digest batchAt(long slot);

  /** Returns false also for a slot that it does not hold. */
  boolean passesThrough(long slot, Digest history);

  /** Returns its part above a slot that it holds. */
  default Trail above(long slot) {
    return new Trail(
        slot,
        hashAt(slot),
        LongStream.rangeClosed(slot + 1, end()).mapToObj(this::batchAt).toList());
  }
}
