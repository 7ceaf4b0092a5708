package dev.tagma.internal.abort;

/**
 * Keeps execution where an admin was told that it is, so that a decision can arrive. An admin who
 * asks without end holds it for half of the time.
 */
final class AdminHold {
  private static final long MILLIS = 12_000;

  /** So one hold can be extended to about this long. */
  private static final long ALLOWANCE_MILLIS = 120_000;

  private long until = Long.MIN_VALUE;

  /** When the allowance will be whole again. Holding costs it twice the time. */
  private long wholeAt = Long.MIN_VALUE;

  /** Returns whether the hold now lasts long enough for a decision. */
  boolean extend(long now) {
    long next = Math.max(wholeAt, now) + 2 * (now + MILLIS - Math.max(until, now));
    if (next - now > ALLOWANCE_MILLIS) {
      return false;
    }
    wholeAt = next;
    until = now + MILLIS;
    return true;
  }

  boolean isActive(long now) {
    return now < until;
  }

  void end() {
    until = Long.MIN_VALUE;
  }
}
