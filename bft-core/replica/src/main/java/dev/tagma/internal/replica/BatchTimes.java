package dev.tagma.internal.replica;

import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import java.util.OptionalLong;

/**
 * Finds the batches whose time is too old. A backup that was cut off, paused or behind sees old
 * batches from a correct primary too, so it keeps an account of how long that has lasted. A batch
 * that is older than the allowed skew plus that account was stamped wrongly.
 */
final class BatchTimes {
  private static final long SKEW_TICKS = Host.SKEW_MILLIS / Protocol.TICK_MILLIS;

  /** A longer gap between two ticks is a pause of this process, or a jump of its clock. */
  private static final long PAUSE_MILLIS = 1_000;

  private long ticks;
  private long lastWallMillis;

  /** The first batches of a view may be from long before this replica came to it. */
  private long enteredAt;

  private long lagMillis;

  /** The ticks since it last lagged. The account is cleared when those are as long as the skew. */
  private long currentTicks;

  /** The tick since which every batch has come with an old time. */
  private OptionalLong oldSince = OptionalLong.empty();

  void tick(long wallMillis, boolean isLagging) {
    long gap = ticks++ == 0 ? 0 : wallMillis - lastWallMillis;
    lastWallMillis = wallMillis;
    if (isLagging || gap > PAUSE_MILLIS) {
      lagMillis += Math.max(gap, 0);
      currentTicks = 0;
      oldSince = OptionalLong.empty();
    } else if (++currentTicks > SKEW_TICKS) {
      lagMillis = 0;
    }
  }

  void onViewEntered() {
    enteredAt = ticks;
    oldSince = OptionalLong.empty();
  }

  /** Takes the age of a batch that the primary has proposed, and returns whether it is to blame. */
  boolean isTooOld(long ageMillis, long wallMillis) {
    if (ageMillis <= Host.SKEW_MILLIS) {
      oldSince = OptionalLong.empty();
      return false;
    }
    oldSince = OptionalLong.of(oldSince.orElse(ticks));
    // After a pause, a batch may come before the tick that would notice it.
    long lag = lagMillis + Math.max(0, wallMillis - lastWallMillis);
    return ticks - oldSince.getAsLong() > SKEW_TICKS
        || (ticks - enteredAt > SKEW_TICKS && ageMillis > Host.SKEW_MILLIS + lag);
  }
}
