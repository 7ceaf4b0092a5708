package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;

/**
 * A trusted counter, or Unique Sequential Identifier Generator (USIG). It never binds two messages
 * to one counter value, and never skips a value.
 *
 * <p>See section 2 of the MinBFT paper (Veronese and others, 2013). Unlike the paper's createUI,
 * {@link #createUi} takes the expected counter value and may be repeated, so that a replica can
 * restart after a crash.
 */
public interface Usig {
  /** Returns the last counter value that was certified, or 0 if there is none. */
  long counter();

  /**
   * Binds a message to the next counter value. Repeating the last call returns the same USIG
   * certificate, so a replica that logs a message before certifying it leaves no gap in its stream
   * when it crashes. Calls must come from one thread, and may block.
   *
   * @throws IllegalStateException if {@code counter} is not the next value, and the call does not
   *     repeat the last call
   */
  UsigCertificate createUi(long counter, Digest message);

  /**
   * Returns whether the counter of replica {@code creator} made this USIG certificate for this
   * message. Thread-safe.
   */
  boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message);
}
