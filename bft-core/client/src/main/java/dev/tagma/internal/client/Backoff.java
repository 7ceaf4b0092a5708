package dev.tagma.internal.client;

/** An exponential backoff: a pause that doubles each time it is started, up to 30 s. */
final class Backoff {
  static final long MIN_MILLIS = 100;
  static final long MAX_MILLIS = 30_000;

  private final long minMillis;
  private long nextPauseMillis;
  private long pausedUntil = Long.MIN_VALUE;

  /** Creates a backoff whose first pause is 100 ms. */
  Backoff() {
    this(MIN_MILLIS);
  }

  Backoff(long minMillis) {
    this.minMillis = minMillis;
    nextPauseMillis = minMillis;
  }

  /** Starts a pause now, and doubles the length of the next pause. */
  void start(long now) {
    pausedUntil = now + nextPauseMillis;
    nextPauseMillis = Math.min(2 * nextPauseMillis, MAX_MILLIS);
  }

  /** Makes the next pause the shortest one. A pause that is running is not cut short. */
  void reset() {
    nextPauseMillis = minMillis;
  }

  boolean isOver(long now) {
    return now >= pausedUntil;
  }
}
