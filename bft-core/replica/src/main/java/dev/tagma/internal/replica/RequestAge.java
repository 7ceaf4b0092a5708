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

  /** A round of many large envelopes is long though execution idles. It can look like two. */
  private static final int INTAKE_ROUNDS = 2;

  /**
   * What one tick has found.
   *
   * @param millis how much a wait counts in it
   * @param isInRound whether execution is busy, and no round has ended since the last tick
   * @param endsLongRound whether a round has ended that was at least a tick long
   * @param intakeMillis what the primary may have taken to receive all that has run in it
   */
  record Tick(
      long millis, boolean isInRound, int endedRounds, boolean endsLongRound, long intakeMillis) {}

  /**
   * The time and the whole turns that a client has had, in slots that served its older forwards.
   */
  record OwnWork(long millis, double turns) {
    OwnWork plus(OwnWork other) {
      return new OwnWork(millis + other.millis, turns + other.turns);
    }
  }

  private final int roundsPerTurn;
  private long millis;
  private double roundsLeft;

  /** The rounds of any length since an older forward of its client last ran. */
  private long roundsWithoutTurn;

  /**
   * Makes the age of an envelope that has just been forwarded.
   *
   * @param roundsPerTurn within how many rounds a correct primary serves one route of a client
   */
  RequestAge(Envelope envelope, long carriedMillis, int roundsPerTurn) {
    this.roundsPerTurn = roundsPerTurn;
    millis = carriedMillis - transferMillis(envelope.size());
    roundsLeft = roundsPerTurn;
  }

  static long transferMillis(long bytes) {
    return bytes / BYTES_PER_MILLI;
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
    roundsWithoutTurn += isPaused ? 0 : tick.endedRounds();
    roundsLeft -= longTurns + (tick.endsLongRound() && !isPaused ? 1 : 0);
    if (roundsLeft <= 0 || !(isPaused || tick.isInRound())) {
      millis += tick.millis();
    }
    if (roundsWithoutTurn <= INTAKE_ROUNDS) {
      shorten(tick.intakeMillis());
    }
  }

  void onOwnTurn(OwnWork work) {
    roundsWithoutTurn = 0;
    roundsLeft = Math.min(roundsPerTurn, roundsLeft + work.turns() * roundsPerTurn);
    shorten(work.millis());
  }

  /**
   * Allows for older forwards that have run. The primary receives forwards in order, but must not
   * execute another client's whole backlog first, so their execution counts for a few rounds only.
   */
  void excuse(long intakeMillis, long runMillis) {
    shorten(intakeMillis + (roundsWithoutTurn <= roundsPerTurn ? runMillis : 0));
  }

  private void shorten(long excusedMillis) {
    millis = Math.max(millis - excusedMillis, Math.min(millis, -SAVED_MILLIS));
  }
}
