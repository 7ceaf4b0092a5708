package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ReplicaId;
import java.util.HashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Where execution last returned in the middle of the current slot, whether it <i>waits</i> there
 * instead of going on with the next time slice, and how many times it has retried that operation.
 * None of this is logged.
 */
final class CurrentStop {
  /**
   * The most times that an operation is retried. Each retry has twice the time and four times the
   * stack of the attempt before it.
   */
  private static final int MAX_RETRIES = 4;

  /**
   * After its k-th retry fails, an executor waits for k times this long before the next. The pause
   * leaves the execution stage free to answer an admin.
   */
  private static final long RETRY_PAUSE_MILLIS = 2_000;

  /**
   * How often an executor may stop in a slow slot without backing off, since executors need a few
   * stops to find a common operation. Each further stop doubles the time that the slot must have
   * run: the fifth stop needs 2 × {@code slowSlotMillis}, and the sixth 4 ×.
   */
  private static final int STOPS_WITHOUT_BACKOFF = 4;

  /**
   * How long a slot runs before it counts as slow: two fifths of a call's time limit, so 2 s of 5
   * s. An operation that starts just before then may still take the whole limit.
   */
  private final long slowSlotMillis;

  /** Where execution last returned in the middle of the current slot, or null if it has not. */
  private @Nullable StopPoint point;

  /**
   * Whether, at {@code point}, the slot had run for {@code slowSlotMillis} since it began, or since
   * its last abort. It means nothing while {@code point} is null.
   */
  private boolean isSlow;

  /** Whether execution must stay at {@code point}. */
  private boolean isWaiting;

  /** How often the operation at {@code point} has been retried. */
  private int retries;

  /** The executors that say that they have executed past the operation at {@code point}. */
  private final Set<ReplicaId> passedBy = new HashSet<>();

  /**
   * How often this executor has declared itself stuck because the current slot is slow, counted
   * since the slot's last abort.
   */
  private int slowSlotStops;

  private long waitingSinceMillis;

  CurrentStop(long callLimitMillis) {
    slowSlotMillis = callLimitMillis * 2 / 5;
  }

  Optional<StopPoint> point() {
    return Optional.ofNullable(point);
  }

  Optional<StopPoint> waitingAt() {
    return Optional.ofNullable(isWaiting ? point : null);
  }

  boolean isWaitingAt(Abort abort) {
    return isWaiting && point != null && point.abort().equals(abort);
  }

  /**
   * Returns whether execution must stay at the point where it last returned, and run no further
   * operation.
   */
  boolean isWaiting() {
    return isWaiting;
  }

  /**
   * Returns whether the slot had run for two fifths of a call's time limit when execution last
   * returned, counted since it began or since its last abort. Such a slot may be cut short.
   */
  boolean isSlow() {
    return isSlow;
  }

  int retries() {
    return retries;
  }

  boolean hasRetryLeft() {
    return retries < MAX_RETRIES;
  }

  /** Returns how many executors say that they have executed past the operation. */
  int passedByCount() {
    return passedBy.size();
  }

  /**
   * Returns whether a slot that has run for {@code slotMillis} is slow enough for another stop,
   * given the stops so far.
   */
  boolean isSlowSlotStopDue(long slotMillis) {
    return slotMillis >= slowSlotMillis << Math.max(0, slowSlotStops + 1 - STOPS_WITHOUT_BACKOFF);
  }

  /** Records that execution has returned at a point, after {@code slotMillis} in the slot. */
  void moveTo(StopPoint next, long slotMillis) {
    if (point == null || !point.abort().equals(next.abort())) {
      forgetAttempts();
    }
    point = next;
    isSlow = slotMillis >= slowSlotMillis;
  }

  void onSlowSlotStop() {
    slowSlotStops++;
  }

  void onPassedBy(ReplicaId executor) {
    passedBy.add(executor);
  }

  /** Makes execution wait, and starts the pause before the next retry. */
  void startWaiting(long nowMillis) {
    isWaiting = true;
    waitingSinceMillis = nowMillis;
  }

  /** Returns for how long execution has waited since {@link #startWaiting}. */
  long waitedMillis(long nowMillis) {
    return nowMillis - waitingSinceMillis;
  }

  /** Makes execution wait, without changing when the next retry is due. */
  void hold() {
    isWaiting = true;
  }

  void stopWaiting() {
    isWaiting = false;
  }

  /** Counts a retry and returns true, if one is left and the pause before it has passed. */
  boolean tryStartRetry(long nowMillis) {
    if (!hasRetryLeft() || nowMillis < waitingSinceMillis + retries * RETRY_PAUSE_MILLIS) {
      return false;
    }
    retries++;
    return true;
  }

  /** Resets the slot's counts, because the operation has been aborted. */
  void onAborted() {
    slowSlotStops = 0;
    isSlow = false;
    forgetAttempts();
  }

  void onSlotLeft() {
    point = null;
    isWaiting = false;
    slowSlotStops = 0;
    forgetAttempts();
  }

  private void forgetAttempts() {
    retries = 0;
    passedBy.clear();
  }
}
