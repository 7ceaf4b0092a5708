package dev.tagma.internal.replica;

import dev.tagma.internal.message.Firmness;
import java.util.Optional;

/**
 * How far a replica vouches for its history to clients. All that it rests on is on disk.
 *
 * @param committed the last slot that is final
 * @param certified the last that a certificate of the active view covers
 * @param speculative the last that it has promised in the active view
 */
record Assurance(long committed, long certified, long speculative) {
  static final Assurance NONE = new Assurance(0, 0, 0);

  /** Returns what a reply may say of a slot, if one may be sent at all. */
  Optional<Firmness> of(long slot) {
    if (slot > reach()) {
      return Optional.empty();
    }
    return Optional.of(
        slot <= committed
            ? Firmness.FINAL
            : slot <= certified ? Firmness.CERTIFIED : Firmness.SPECULATIVE);
  }

  /**
   * Returns the last slot that is final or certified, and so needs nothing more for its calls to
   * complete.
   */
  long settled() {
    return Math.max(committed, certified);
  }

  /** Returns the last slot that may be executed. */
  long reach() {
    return Math.max(committed, speculative);
  }

  /** Returns what is left of it when a view ends. */
  Assurance finalPart() {
    return new Assurance(committed, 0, 0);
  }
}
