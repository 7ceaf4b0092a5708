package dev.tagma.internal.replica;

import dev.tagma.internal.message.Envelope;

/**
 * How long the primary has kept a forwarded envelope waiting without a reason. Overload and malice
 * are told apart by what is ordered meanwhile. A correct primary serves this backup's forwards in
 * order, and gives each client a turn in each round ({@link RequestPool}). So time does not count
 * while the primary works off older forwards, or for a few rounds in which this replica is busy
 * executing. It does count while the primary orders nothing, empty batches, or other requests only.
 */
final class RequestAge {
  /** Earlier work excuses no more than this much of a later wait. */
  private static final long SAVED_MILLIS = 500;

  /** A primary is expected to take in and spread at least 2 MB a second. */
  private static final int BYTES_PER_MILLI = 2 << 10;

  /**
   * What one tick has found.
   *
   * @param millis how much a wait counts in it
   * @param isInRound whether execution is busy, and no round has ended since the last tick
   * @param endsLongRound whether a round has ended that was at least a tick long
   */
  record Tick(long millis, boolean isInRound, boolean endsLongRound) {}

  private final int roundsPerTurn;
  private long millis;
  private double roundsLeft;

  /**
   * Makes the age of an envelope that has just been forwarded.
   *
   * @param roundsPerTurn within how many rounds a correct primary serves one route of a client
   */
  RequestAge(Envelope envelope, long carriedMillis, int roundsPerTurn) {
    this.roundsPerTurn = roundsPerTurn;
    millis = carriedMillis - transferMillis(envelope);
    roundsLeft = roundsPerTurn;
  }

  static long transferMillis(Envelope envelope) {
    return envelope.size() / BYTES_PER_MILLI;
  }

  long millis() {
    return millis;
  }

  /**
   * Takes a tick.
   *
   * @param isPaused whether its client has had a long turn, after which a correct primary lets it
   *     pause
   * @param longTurns how many of those have ended since the last tick
   */
  void tick(Tick tick, boolean isPaused, int longTurns) {
    roundsLeft -= longTurns + (tick.endsLongRound() && !isPaused ? 1 : 0);
    if (roundsLeft <= 0 || !(isPaused || tick.isInRound())) {
      millis += tick.millis();
    }
  }

  /**
   * Allows for older forwards that have run.
   *
   * @param turns how many whole turns those of its own client have filled
   */
  void excuse(long excusedMillis, double turns) {
    millis = Math.max(millis - excusedMillis, Math.min(millis, -SAVED_MILLIS));
    roundsLeft = Math.min(roundsPerTurn, roundsLeft + turns * roundsPerTurn);
  }
}
