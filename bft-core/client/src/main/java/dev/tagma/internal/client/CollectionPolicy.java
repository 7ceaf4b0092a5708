package dev.tagma.internal.client;

/**
 * Decides whether a client lets the primary collect its replies. It does, except for a pause after
 * a collected reply has failed to come or to complete its calls. The pause doubles from 1 s up to
 * 30 s, so a faulty replica brings back the cost of direct replies, and little more.
 */
final class CollectionPolicy {
  private static final long MIN_PAUSE_MILLIS = 1_000;

  /** After this many good collected replies in a row, the next pause is the shortest again. */
  private static final int SUCCESSES_TO_RESET_BACKOFF = 100;

  private final Backoff backoff = new Backoff(MIN_PAUSE_MILLIS);
  private long successes;

  boolean mayCollect(long now) {
    return backoff.isOver(now);
  }

  void onSuccess() {
    if (++successes == SUCCESSES_TO_RESET_BACKOFF) {
      backoff.reset();
    }
  }

  /** Starts a pause, unless another envelope's failure has just done so. */
  void onFailure(long now) {
    successes = 0;
    if (backoff.isOver(now)) {
      backoff.start(now);
    }
  }
}
