package dev.tagma.internal.replica.viewchange;

import dev.tagma.internal.protocol.Protocol;
import java.util.function.LongSupplier;

/**
 * The timer that decides how long this replica waits for the primary before it complains. It counts
 * ticks instead of reading a clock, so a pause of this process is not held against the primary. It
 * runs slower or faster according to what the replica sees.
 *
 * <p>The timeout doubles after each failed view, as in section 4.5.1 of the PBFT paper (Castro and
 * Liskov, 2002). It halves again while a view works.
 */
public final class ViewChangeTimer {
  /**
   * How fast the timer runs, in sixteenths of real time. For example, a timeout of 2 s lasts 32 s
   * at {@code BUSY}, 2 s at {@code IDLE} and 0.25 s at {@code PRIMARY_LOST}.
   */
  enum Speed {
    /**
     * Slots are committing or executing, or this replica is itself behind. Waits are then long even
     * under a correct primary.
     */
    BUSY(1),
    /** Nothing is happening, so the timer runs in real time. */
    IDLE(16),
    /** The connection to the primary has closed, so the primary has probably crashed. */
    PRIMARY_LOST(128);

    private final int sixteenths;

    Speed(int sixteenths) {
      this.sixteenths = sixteenths;
    }
  }

  private static final int MAX_DOUBLINGS = 16;

  /** A view that ends within this many base timeouts counts as failed, even if it made progress. */
  private static final int TIMEOUTS_IN_A_GOOD_VIEW = 4;

  /**
   * How many USIG calls in a row the timeout allows for. A request waits for the primary's call and
   * then for a backup's, and each of those may wait for a call that is already under way. A view
   * change needs no more calls than that.
   */
  private static final int USIG_CALLS_PER_WAIT = 4;

  private final long baseMillis;
  private final LongSupplier usigMillis;
  private long ticksInView;
  private long now;

  /**
   * The length of the current lull, which is the run of ticks since the timer last ran at
   * {@code BUSY}.
   */
  private long ticksInLull;

  /** How many ticks of the current lull ran at {@code IDLE}. */
  private long idleTicksInLull;

  private int doublings;
  private boolean viewHasProgressed;
  private long ticksAtThisTimeout;

  public ViewChangeTimer(long baseMillis, LongSupplier usigMillis) {
    this.usigMillis = usigMillis;
    this.baseMillis = baseMillis;
  }

  /**
   * Returns the timer's reading, in sixteenths of a millisecond. It is meaningful only as an
   * argument to {@link #hasExpired}.
   */
  long now() {
    return now;
  }

  /** Returns whether the timeout has passed since an earlier reading of {@link #now()}. */
  boolean hasExpired(long since) {
    return (now - since) / Speed.IDLE.sixteenths >= timeoutMillis();
  }

  /**
   * Advances the timer by one tick. In a view that has made progress, one doubling of the timeout
   * is undone each time that the current timeout has passed.
   */
  void tick(Speed speed) {
    ticksInView++;
    now += Protocol.TICK_MILLIS * speed.sixteenths;
    if (speed == Speed.BUSY) {
      endLull();
    } else {
      ticksInLull++;
      idleTicksInLull += speed == Speed.IDLE ? 1 : 0;
    }
    if (viewHasProgressed
        && doublings > 0
        && ++ticksAtThisTimeout * Protocol.TICK_MILLIS >= timeoutMillis()) {
      doublings--;
      ticksAtThisTimeout = 0;
    }
  }

  /**
   * Doubles the timeout if the view that has just ended made no progress, or ended soon after it
   * began.
   */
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
   * Ends a lull. If it lasted at most half the base timeout, its idle ticks are recounted as busy,
   * because an overloaded primary makes large batches and so works in bursts. A lull is recounted
   * only once it has ended, so a primary that has stopped gets no extra time.
   */
  private void endLull() {
    if (ticksInLull * Protocol.TICK_MILLIS <= baseMillis / 2) {
      now -=
          idleTicksInLull * Protocol.TICK_MILLIS * (Speed.IDLE.sixteenths - Speed.BUSY.sixteenths);
    }
    ticksInLull = 0;
    idleTicksInLull = 0;
  }

  /**
   * Returns {@code base * 2^doublings + 4 * USIG latency}. For example, with a base of 2 s, one
   * doubling and a latency of 50 ms, the timeout is 4.2 s.
   */
  long timeoutMillis() {
    return (baseMillis << doublings) + USIG_CALLS_PER_WAIT * usigMillis.getAsLong();
  }
}
