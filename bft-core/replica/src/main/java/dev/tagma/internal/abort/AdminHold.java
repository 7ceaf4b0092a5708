package dev.tagma.internal.abort;

/**
 * A timer that holds execution at the operation which was reported to an admin, so that the admin's
 * decision can still apply there. Holds draw on an allowance, so in the long run an admin who keeps
 * asking holds execution for at most half of the time.
 */
final class AdminHold {
  /** How long execution is held after an admin has asked. */
  private static final long HOLD_MILLIS = 12_000;

  /**
   * The size of the allowance. Each millisecond of holding spends 2 ms of it, and each millisecond
   * that passes refills 1 ms. So one unbroken hold can last for about this long.
   */
  private static final long ALLOWANCE_MILLIS = 120_000;

  private long heldUntilMillis = Long.MIN_VALUE;

  /** When the allowance will be full again. Each hold moves this time on by twice its length. */
  private long allowanceFullAtMillis = Long.MIN_VALUE;

  /**
   * Holds execution for {@code HOLD_MILLIS} from now. Returns false, and changes nothing, if the
   * allowance does not cover that.
   */
  boolean extend(long now) {
    long nextFullAtMillis = Math.max(allowanceFullAtMillis, now)
        + 2 * (now + HOLD_MILLIS - Math.max(heldUntilMillis, now));
    if (nextFullAtMillis - now > ALLOWANCE_MILLIS) {
      return false;
    }
    allowanceFullAtMillis = nextFullAtMillis;
    heldUntilMillis = now + HOLD_MILLIS;
    return true;
  }

  boolean isActive(long now) {
    return now < heldUntilMillis;
  }

  void end() {
    heldUntilMillis = Long.MIN_VALUE;
  }
}
