package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.Limits;
import java.util.OptionalLong;

/**
 * A high-water mark: the last envelope for which this replica may have sent a result. Up to the
 * mark, the replica must neither declare itself stuck nor vote for an abort, unless an admin forces
 * it. An operation that finished before a restart may fail in the replay, when the JVM is cold or
 * has less memory, and aborting it would undo a result that a client has accepted.
 */
public final class ReplyMark {
  /** Storage that keeps the mark across a crash of the process, without the cost of a sync. */
  public interface Storage {
    /**
     * Returns the mark that was written last, or nothing if a write may have been lost, as after a
     * reboot.
     */
    OptionalLong read();

    void write(long mark);
  }

  private final Storage storage;
  private long mark;

  /**
   * Reads the stored mark. If there is none, every slot up to {@code logEnd} counts as answered.
   */
  public ReplyMark(Storage storage, long logEnd) {
    this.storage = storage;
    mark = storage.read().orElse(Long.MAX_VALUE);
    lowerTo(logEnd);
  }

  /** Raises the mark to an envelope. It must be called before that envelope's reply is sent. */
  public void raiseTo(long slot, int envelope) {
    if (markOf(slot, envelope) > mark) {
      mark = markOf(slot, envelope);
      storage.write(mark);
    }
  }

  /**
   * Lowers the mark to the end of a slot, because the history has dropped all later slots. No
   * client can have accepted a result from a dropped slot.
   */
  public void lowerTo(long slot) {
    mark = Math.min(mark, markOf(slot, Limits.BATCH_ENVELOPES - 1));
    storage.write(mark);
  }

  /** Returns whether a result may have been sent for the envelope that an abort names. */
  boolean covers(Abort abort) {
    return markOf(abort.slot(), abort.envelope()) <= mark;
  }

  /**
   * Packs a slot and an envelope's index into one number, which grows in the order of execution.
   */
  private static long markOf(long slot, int envelope) {
    return slot * Limits.BATCH_ENVELOPES + envelope;
  }
}
