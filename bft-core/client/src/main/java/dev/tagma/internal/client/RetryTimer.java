package dev.tagma.internal.client;

/**
 * Says when to resend: after a few usual round trips without progress, and ever later after that.
 */
final class RetryTimer {
  private static final long MIN_MILLIS = 200;
  private static final long MAX_BACKOFF_MILLIS = 2_000;
  private static final int ROUND_TRIPS = 4;

  private final long leastWait;
  private double roundTripMillis;
  private long wait = MIN_MILLIS;
  private long due;

  /** Makes one that never resends what may only be waiting for a slow trusted counter. */
  RetryTimer(int usigMillis) {
    leastWait = 2L * usigMillis;
  }

  long roundTripMillis() {
    return (long) roundTripMillis;
  }

  /** Returns how long an answer may take before it counts as late. */
  long patience() {
    return Math.max(MIN_MILLIS, (long) (ROUND_TRIPS * roundTripMillis));
  }

  /**
   * Takes a round trip. It counts for no more than the patience that it began with, so the estimate
   * climbs to a slow link's in a few steps, and an outage does not blow it up.
   */
  void observe(long millis, long patienceThen) {
    roundTripMillis += (Math.min(millis, patienceThen) - roundTripMillis) / 4;
  }

  /**
   * The first wait has a limit: until it ends only the primary may know of the request, and a
   * faulty one could raise the estimate with each call.
   */
  void restart(long now) {
    wait = Math.max(leastWait, Math.min(patience(), MAX_BACKOFF_MILLIS));
    due = now + wait;
  }

  /** Returns whether it is time to resend, and if so sets the next time. */
  boolean fire(long now) {
    if (now < due) {
      return false;
    }
    wait = Math.min(2 * wait, Math.max(MAX_BACKOFF_MILLIS, Math.max(leastWait, patience())));
    due = now + wait;
    return true;
  }
}
