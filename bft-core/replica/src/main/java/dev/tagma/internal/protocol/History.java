package dev.tagma.internal.protocol;

import dev.tagma.internal.codec.Digest;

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
}
