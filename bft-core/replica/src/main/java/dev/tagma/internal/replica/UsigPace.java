package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.util.Clock;
import java.util.Arrays;

/**
 * Times this replica's USIG calls, which take from microseconds to seconds.
 *
 * <p>A TPM that allows an increment only every few seconds keeps a call waiting, and the bundle of
 * that call can no longer grow. So after a call that was kept waiting, the next is put off for most
 * of that time, and takes in the requests that come meanwhile.
 */
final class UsigPace {
  /** The median of so many is not moved by a restart of the counter or a pause of this process. */
  private static final int SAMPLES = 5;

  /** A call that takes this much longer than the fastest was kept waiting. */
  private static final long THROTTLED_MILLIS = 100;

  private final Clock clock;
  private final int enrolledMillis;
  private final long[] samples = new long[SAMPLES];
  private int next;
  private long medianMillis;
  private long fastestMillis = Long.MAX_VALUE;
  private long unrestedMillis;
  private boolean calling;
  private long begunAt;
  private long endedAt;
  private long restMillis;

  /** Makes one that knows only how long the cluster's slowest counter took at its enrolment. */
  UsigPace(Clock clock, int enrolledMillis) {
    this.clock = clock;
    this.enrolledMillis = enrolledMillis;
    endedAt = clock.elapsedMillis();
  }

  /**
   * Returns how long a UI may be expected to take, here or at a peer. What a peer says of its own
   * counter is not asked, since a faulty primary would buy time with it.
   */
  long latencyMillis() {
    long measured = Math.max(medianMillis, calling ? clock.elapsedMillis() - begunAt : 0);
    return Math.max(enrolledMillis, Math.min(measured, UsigPin.MAX_MILLIS));
  }

  boolean isRested() {
    return clock.elapsedMillis() - endedAt >= restMillis;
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

    if (restMillis == 0) {
      unrestedMillis = took;
      sample(took);
      if (keptWaiting) {
        // Short of the whole wait, so that each call shows whether there still is one.
        restMillis = Math.max(0, Math.min(took, latencyMillis()) - fastestMillis) * 3 / 4;
      }
    } else if (keptWaiting && took < unrestedMillis - restMillis / 2) {
      sample(took + restMillis);
    } else {
      if (Math.abs(took - unrestedMillis) <= THROTTLED_MILLIS) {
        // The rest made no difference: the counter is not throttled, but has become slower.
        fastestMillis = took;
      }
      sample(took);
      restMillis = 0;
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
