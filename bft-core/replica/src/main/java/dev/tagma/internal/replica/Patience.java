package dev.tagma.internal.replica;

import dev.tagma.internal.protocol.Protocol;
import java.util.function.LongSupplier;

/**
 * How long a primary may keep this replica waiting. Waits are measured on a clock of their own,
 * which counts ticks, so a pause of this process blames nobody, and whose pace depends on what the
 * replica sees.
 */
final class Patience {
  /** How fast the clock runs, in sixteenths of true time. */
  enum Pace {
    /**
     * Work is getting done, or this replica is itself behind. Waits are then long under a correct
     * primary too.
     */
    BUSY(1),
    IDLE(16),
    /** The connection to the primary has closed. */
    CUT_OFF(128);

    private final int sixteenths;

    Pace(int sixteenths) {
      this.sixteenths = sixteenths;
    }
  }

  private static final int MAX_DOUBLINGS = 16;

  /** A view that made progress has not failed, unless it ended within so many timeouts. */
  private static final int TIMEOUTS_IN_A_GOOD_VIEW = 4;

  /**
   * A request waits for the primary's UI and then for a backup's, and each of those for one that
   * was begun before it. A view change takes no more.
   */
  private static final int UIS_IN_A_WAIT = 4;

  private final long baseMillis;
  private final LongSupplier usigMillis;
  private long ticksInView;
  private long now;

  /** The ticks since it was last busy, and how many of those were idle. */
  private long ticksInLull;

  private long idleTicksInLull;
  private int doublings;
  private boolean viewHasProgressed;
  private long ticksAtThisTimeout;

  Patience(long baseMillis, LongSupplier usigMillis) {
    this.usigMillis = usigMillis;
    this.baseMillis = baseMillis;
  }

  long now() {
    return now;
  }

  boolean hasRunOut(long since) {
    return (now - since) / Pace.IDLE.sixteenths >= timeoutMillis();
  }

  /** Halves the timeout, down to its base, each time that a view which works has lasted as long. */
  void tick(Pace pace) {
    ticksInView++;
    now += Protocol.TICK_MILLIS * pace.sixteenths;
    if (pace == Pace.BUSY) {
      endLull();
    } else {
      ticksInLull++;
      idleTicksInLull += pace == Pace.IDLE ? 1 : 0;
    }
    if (viewHasProgressed
        && doublings > 0
        && ++ticksAtThisTimeout * Protocol.TICK_MILLIS >= timeoutMillis()) {
      doublings--;
      ticksAtThisTimeout = 0;
    }
  }

  void onViewEntered() {
    if (!viewHasProgressed
        || ticksInView * Protocol.TICK_MILLIS < TIMEOUTS_IN_A_GOOD_VIEW * baseMillis) {
      doublings = Math.min(doublings + 1, MAX_DOUBLINGS);
    }
    ticksInView = 0;
    viewHasProgressed = false;
    ticksAtThisTimeout = 0;
  }

  void onProgress() {
    viewHasProgressed = true;
  }

  /**
   * An overloaded primary works in bursts, since its batches grow. So a short lull counts as busy
   * too, but only once it has ended: a primary that has stopped is given no more time.
   */
  private void endLull() {
    if (ticksInLull * Protocol.TICK_MILLIS <= baseMillis / 2) {
      now -= idleTicksInLull * Protocol.TICK_MILLIS * (Pace.IDLE.sixteenths - Pace.BUSY.sixteenths);
    }
    ticksInLull = 0;
    idleTicksInLull = 0;
  }

  long timeoutMillis() {
    return (baseMillis << doublings) + UIS_IN_A_WAIT * usigMillis.getAsLong();
  }
}
