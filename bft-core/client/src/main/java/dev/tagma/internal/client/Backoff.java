package dev.tagma.internal.client;

/** A pause that doubles each time that it is needed. */
final class Backoff {
  static final long MIN_MILLIS = 100;
  static final long MAX_MILLIS = 30_000;

  private long next = MIN_MILLIS;
  private long until = Long.MIN_VALUE;

  void start(long now) {
    until = now + next;
    next = Math.min(2 * next, MAX_MILLIS);
  }

  void reset() {
    next = MIN_MILLIS;
  }

  boolean isOver(long now) {
    return now >= until;
  }
}
