package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.Limits;
import java.util.OptionalLong;

/**
 * The last envelope for which this replica may have given a result. Unless an admin forces it, it
 * must not stop at or promise to abort anything up to there: an operation that finished before a
 * restart may fail after it, when the JVM is cold or has less memory, and a client may have
 * accepted its result.
 */
public final class ReplyMark {
  /** Keeps the mark over a crash of the process, at no cost of a sync. */
  public interface Storage {
    /** Returns what was written last, or nothing if a write may have been lost. */
    OptionalLong read();

    void write(long mark);
  }

  private final Storage storage;
  private long mark;

  /** Reads the mark. Without one, any slot of the log may have been answered. */
  public ReplyMark(Storage storage, long logEnd) {
    this.storage = storage;
    mark = storage.read().orElse(Long.MAX_VALUE);
    lowerTo(logEnd);
  }

  /** Must be called before an envelope's reply is sent. */
  public void raiseTo(long slot, int envelope) {
    if (of(slot, envelope) > mark) {
      mark = of(slot, envelope);
      storage.write(mark);
    }
  }

  /**
   * Says that the history was cut after a slot. No result of a slot that is cut has been accepted.
   */
  public void lowerTo(long slot) {
    mark = Math.min(mark, of(slot, Limits.BATCH_ENVELOPES - 1));
    storage.write(mark);
  }

  boolean covers(Abort abort) {
    return of(abort.slot(), abort.envelope()) <= mark;
  }

  private static long of(long slot, int envelope) {
    return slot * Limits.BATCH_ENVELOPES + envelope;
  }
}
