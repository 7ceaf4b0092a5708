package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.time.Clock;
import java.util.Arrays;

/**
 * Measures the latency of this replica's USIG calls, which take from microseconds to seconds, and
 * advises when to make the next call.
 *
 * <p>A throttled TPM allows an increment only every few seconds, and a call that comes sooner has
 * to wait. The bundle of a waiting call can no longer grow. So after a call that was kept waiting,
 * the next call is delayed for most of that time, and its bundle includes the requests that arrive
 * meanwhile.
 */
final class UsigLatencyTracker {
  /**
   * The latency is the median of this many calls, so that one restart of the counter or one pause
   * of this process does not change it.
   */
  private static final int SAMPLES = 5;

  /** A call that takes this much longer than the fastest call is assumed to have been throttled. */
  private static final long THROTTLED_MILLIS = 100;

  private final Clock clock;
  private final int enrolledMillis;
  private final long[] samples = new long[SAMPLES];
  private int next;
  private long medianMillis;
  private long fastestMillis = Long.MAX_VALUE;
  /** How long the last call took that was made without a delay. */
  private long undelayedMillis;

  private boolean calling;
  private long begunAt;
  private long endedAt;
  /**
   * How long to wait after a call before making the next, or 0 if the counter does not seem
   * throttled.
   */
  private long delayMillis;

  /**
   * Creates a tracker that has measured no call yet.
   *
   * @param enrolledMillis how long a call to the cluster's slowest counter took at its enrolment
   */
  UsigLatencyTracker(Clock clock, int enrolledMillis) {
    this.clock = clock;
    this.enrolledMillis = enrolledMillis;
    endedAt = clock.elapsedMillis();
  }

  /**
   * Returns how long a USIG call may be expected to take, here or at a peer. That is this replica's
   * measured latency up to {@link UsigPin#MAX_MILLIS}, and at least the enrolled latency. Peers are
   * not asked for their latency, since a Byzantine primary would overstate it to gain time.
   */
  long latencyMillis() {
    long measured = Math.max(medianMillis, calling ? clock.elapsedMillis() - begunAt : 0);
    return Math.max(enrolledMillis, Math.min(measured, UsigPin.MAX_MILLIS));
  }

  /** Returns whether the advised delay since the last call has passed. */
  boolean isReady() {
    return clock.elapsedMillis() - endedAt >= delayMillis;
  }

  void onCall() {
    begunAt = clock.elapsedMillis();
    calling = true;
  }

  void onAnswer() {
    calling = false;
    endedAt = clock.elapsedMillis();
    long took = endedAt - begunAt;
    fastestMillis = Math.min(fastestMillis, took);
    boolean keptWaiting = took - fastestMillis > THROTTLED_MILLIS;

    if (delayMillis == 0) {
      undelayedMillis = took;
      sample(took);
      if (keptWaiting) {
        // Delay for only three quarters of the wait, so that each call still shows whether the
        // counter is throttled.
        delayMillis = Math.max(0, Math.min(took, latencyMillis()) - fastestMillis) * 3 / 4;
      }
    } else if (keptWaiting && took < undelayedMillis - delayMillis / 2) {
      // The delay has shortened the wait, so the counter is still throttled. Its real latency
      // includes the delay.
      sample(took + delayMillis);
    } else {
      if (Math.abs(took - undelayedMillis) <= THROTTLED_MILLIS) {
        // The delay made no difference, so the counter is not throttled. It has simply become
        // slower.
        fastestMillis = took;
      }
      sample(took);
      delayMillis = 0;
    }
  }

  private void sample(long millis) {
    samples[next] = millis;
    next = (next + 1) % SAMPLES;
    long[] sorted = samples.clone();
    Arrays.sort(sorted);
    medianMillis = sorted[SAMPLES / 2];
  }
}
