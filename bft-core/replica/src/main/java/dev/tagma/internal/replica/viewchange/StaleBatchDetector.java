package dev.tagma.internal.replica.viewchange;

import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.OptionalLong;

/**
 * Detects a primary that gives its batches times that are too old. A backup that was cut off,
 * paused or catching up receives old batches from a correct primary too, so it adds up how long it
 * has lagged. The primary is blamed for a batch that is older than {@link Host#SKEW_MILLIS} plus
 * that lag. For example, after 30 s of lag a batch may be 40 s old.
 */
final class StaleBatchDetector {
  private static final long SKEW_TICKS = Host.SKEW_MILLIS / Protocol.TICK_MILLIS;

  /**
   * A longer gap than this between two ticks means that this process was paused, or that its clock
   * has jumped.
   */
  private static final long PAUSE_MILLIS = 1_000;

  private long ticks;
  private long lastWallMillis;

  /**
   * The tick at which this replica entered the view. A view's first batches may have been made long
   * before that, so this replica does not complain of old batches for the first
   * {@link #SKEW_TICKS}. They still count towards a series of old batches.
   */
  private long enteredAt;

  /** How long this replica has recently been cut off, paused or catching up. */
  private long lagMillis;

  /**
   * The ticks since this replica last lagged. After {@link #SKEW_TICKS} of them, {@link #lagMillis}
   * is reset to 0.
   */
  private long ticksSinceLag;

  /**
   * The tick since which every batch has been older than the allowed skew. It is empty if a timely
   * batch, a lag or a new view has ended that series.
   */
  private OptionalLong oldSince = OptionalLong.empty();

  void tick(long wallMillis, boolean isLagging) {
    long gap = ticks++ == 0 ? 0 : wallMillis - lastWallMillis;
    lastWallMillis = wallMillis;
    if (isLagging || gap > PAUSE_MILLIS) {
      lagMillis += Math.max(gap, 0);
      ticksSinceLag = 0;
      oldSince = OptionalLong.empty();
    } else if (++ticksSinceLag > SKEW_TICKS) {
      lagMillis = 0;
    }
  }

  void onViewEntered() {
    enteredAt = ticks;
    oldSince = OptionalLong.empty();
  }

  /**
   * Records the age of a batch that the primary has proposed, and returns whether to complain. That
   * is so if every batch for {@link #SKEW_TICKS} has been older than the skew. After the view's
   * first {@link #SKEW_TICKS}, it is also so if this batch is older than the skew plus this
   * replica's own lag.
   */
  boolean isTooOld(long ageMillis, long wallMillis) {
    if (ageMillis <= Host.SKEW_MILLIS) {
      oldSince = OptionalLong.empty();
      return false;
    }
    oldSince = OptionalLong.of(oldSince.orElse(ticks));
    // After a pause of this process, a batch may be handled before the tick that would add the
    // pause to the lag.
    long lag = lagMillis + Math.max(0, wallMillis - lastWallMillis);
    return ticks - oldSince.getAsLong() > SKEW_TICKS
        || (ticks - enteredAt > SKEW_TICKS && ageMillis > Host.SKEW_MILLIS + lag);
  }
}
