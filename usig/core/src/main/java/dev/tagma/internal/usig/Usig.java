package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;

/** A counter that never binds two messages to one value, and never skips a value. */
public interface Usig {
  /** Returns the last value that was given out, or 0. */
  long counter();

  /**
   * Binds a message to the next counter value. Repeating the last call gives the same UI, so a
   * replica that logs what it is about to certify leaves no gap when it crashes. Calls come from
   * one thread, and may block.
   *
   * @throws IllegalStateException if this is neither the next value nor a repeat of the last call
   */
  Ui createUi(long counter, Digest message);

  /** Returns whether a replica's counter bound this message to this UI. Thread-safe. */
  boolean verifyUi(ReplicaId creator, Ui ui, Digest message);
}
