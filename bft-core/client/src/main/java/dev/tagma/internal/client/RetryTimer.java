package dev.tagma.internal.client;

/**
 * Decides when a client resends its envelopes. The first resend comes after four estimated round
 * trips without progress, but after no less than 200 ms and no more than 2 s, unless the trusted
 * counters need longer. The wait then doubles with each resend, up to a limit.
 */
final class RetryTimer {
  private static final long MIN_MILLIS = 200;
  private static final long MAX_BACKOFF_MILLIS = 2_000;
  private static final int ROUND_TRIPS = 4;

  private final long minWaitForUsigMillis;
  /** A moving average of the time from sending an envelope to its completion. */
  private double roundTripMillis;

  private long waitMillis = MIN_MILLIS;
  private long resendAt;

  /**
   * Creates a timer that waits at least 2 * {@code usigMillis}, so that it does not resend an
   * envelope that is only waiting for a slow trusted counter.
   */
  RetryTimer(int usigMillis) {
    minWaitForUsigMillis = 2L * usigMillis;
  }

  long roundTripMillis() {
    return (long) roundTripMillis;
  }

  /**
   * Returns how long an answer may take before it counts as late: four estimated round trips, and
   * at least 200 ms.
   */
  long lateAfterMillis() {
    return Math.max(MIN_MILLIS, (long) (ROUND_TRIPS * roundTripMillis));
  }

  /**
   * Adds a measured round trip to the estimate. The sample is capped at
   * {@code lateAfterMillisAtSend}, the value of {@link #lateAfterMillis} when the envelope was
   * sent. So the estimate reaches the round trip of a slow link in a few steps, but one outage
   * cannot inflate it.
   */
  void recordRoundTrip(long millis, long lateAfterMillisAtSend) {
    roundTripMillis += (Math.min(millis, lateAfterMillisAtSend) - roundTripMillis) / 4;
  }

  /**
   * Starts the wait before the first resend. That wait is capped at 2 s, unless a slow trusted
   * counter needs more. Until the first resend only the primary may know of the envelope, so
   * without the cap a faulty primary could raise the estimate with each call and delay the client
   * without limit.
   */
  void restart(long now) {
    waitMillis = Math.max(minWaitForUsigMillis, Math.min(lateAfterMillis(), MAX_BACKOFF_MILLIS));
    resendAt = now + waitMillis;
  }

  /**
   * Returns whether it is time to resend. If so, it also schedules the next resend, after twice the
   * last wait. The wait is capped at the longest of 2 s, four estimated round trips and 2 *
   * {@code usigMillis}.
   */
  boolean fireIfDue(long now) {
    if (now < resendAt) {
      return false;
    }
    waitMillis = Math.min(
        2 * waitMillis,
        Math.max(MAX_BACKOFF_MILLIS, Math.max(minWaitForUsigMillis, lateAfterMillis())));
    resendAt = now + waitMillis;
    return true;
  }
}
