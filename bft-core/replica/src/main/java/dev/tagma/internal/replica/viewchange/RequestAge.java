package dev.tagma.internal.replica.viewchange;

import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.replica.pool.RequestPool;

/**
 * How long the primary has kept one forwarded envelope waiting without a good reason. The backup
 * complains when this age reaches the view-change timeout.
 *
 * <p>A long wait may be due to overload or to malice, and the backup tells them apart by what is
 * ordered meanwhile. A correct primary serves this backup's forwards in order, and gives each
 * client a turn in each <i>round</i> (see {@link RequestPool}). So the age does not grow while the
 * primary works off older forwards, or during a limited number of rounds in which this replica is
 * busy executing. It does grow while the primary orders nothing, empty batches, or only other
 * requests.
 */
final class RequestAge {
  /**
   * The most by which excused time can push an age below zero. Earlier work of the primary thus
   * excuses no more than this much of a later wait.
   */
  private static final long MAX_CREDIT_MILLIS = 500;

  /**
   * The least rate at which a primary is expected to receive envelopes and send them on: 2 KiB a
   * millisecond, or about 2 MB a second.
   */
  private static final int BYTES_PER_MILLI = 2 << 10;

  /**
   * For this many rounds without a turn for the envelope's client, the time to transfer other
   * envelopes is excused. A round of many large envelopes takes long even though execution is idle,
   * and a backup may count one such round as two.
   */
  private static final int INTAKE_ROUNDS = 2;

  /**
   * What the backup has observed in one tick, which is the same for all waiting envelopes.
   *
   * @param millis how much the tick adds to an age, unless the wait is excused
   * @param isInRound whether execution is busy, and no round has ended since the last tick
   * @param endedRounds how many rounds have ended since the last tick
   * @param endsLongRound whether a round has ended that lasted at least one whole tick
   * @param intakeMillis the time that the primary is allowed for transferring all envelopes that
   *     were executed in this tick
   */
  record Tick(
      long millis, boolean isInRound, int endedRounds, boolean endsLongRound, long intakeMillis) {}

  /**
   * The service that a waiting envelope's own client has had, in slots that held its older
   * forwards.
   *
   * @param millis the time that the primary is allowed for the client's other envelopes in those
   *     slots
   * @param turns how many whole turns the client's envelopes in those slots amount to
   */
  record ClientWork(long millis, double turns) {
    ClientWork plus(ClientWork other) {
      return new ClientWork(millis + other.millis, turns + other.turns);
    }
  }

  private final int roundsPerTurn;
  private long millis;
  /**
   * How many more long rounds or long turns are excused. A round is long if it lasts a whole tick,
   * and a turn is long if a correct primary may make the client pause after it. At 0 the age grows
   * even while execution is busy.
   */
  private double excusedRoundsLeft;

  /**
   * The rounds of any length that have ended since an older forward of the same client was last
   * executed.
   */
  private long roundsWithoutTurn;

  /**
   * Starts the age of an envelope that has just been forwarded. The time to transfer the envelope
   * is excused in advance.
   *
   * @param carriedMillis the age that the envelope keeps from an earlier wait, or 0
   * @param roundsPerTurn the number of rounds within which a correct primary serves each route of a
   *     client
   */
  RequestAge(Envelope envelope, long carriedMillis, int roundsPerTurn) {
    this.roundsPerTurn = roundsPerTurn;
    millis = carriedMillis - transferMillis(envelope.size());
    excusedRoundsLeft = roundsPerTurn;
  }

  /**
   * Returns the time that the primary is allowed for receiving a number of bytes and sending them
   * on. For example, 1 MiB gives 512 ms.
   */
  static long transferMillis(long bytes) {
    return bytes / BYTES_PER_MILLI;
  }

  long millis() {
    return millis;
  }

  /**
   * Adds one tick to the age, unless the wait is excused. It is excused while a round is executing
   * or the client is paused, but only until the excused rounds are used up.
   *
   * @param isPaused whether the envelope's client has just had a long turn, after which a correct
   *     primary makes it pause
   * @param longTurns how many long turns of that client have ended since the last tick
   */
  void tick(Tick tick, boolean isPaused, int longTurns) {
    roundsWithoutTurn += isPaused ? 0 : tick.endedRounds();
    excusedRoundsLeft -= longTurns + (tick.endsLongRound() && !isPaused ? 1 : 0);
    if (excusedRoundsLeft <= 0 || !(isPaused || tick.isInRound())) {
      millis += tick.millis();
    }
    if (roundsWithoutTurn <= INTAKE_ROUNDS) {
      shorten(tick.intakeMillis());
    }
  }

  /**
   * Records that older forwards of the same client have been executed. The client is not being
   * starved, so each whole turn that it had restores the excused rounds.
   */
  void onClientTurn(ClientWork work) {
    roundsWithoutTurn = 0;
    excusedRoundsLeft = Math.min(roundsPerTurn, excusedRoundsLeft + work.turns() * roundsPerTurn);
    shorten(work.millis());
  }

  /**
   * Reduces the age by the time that the primary is allowed for older forwards that have been
   * executed. Receiving them is always excused, because the primary receives forwards in order.
   * Executing them is excused for only {@link #roundsPerTurn} rounds, because the primary must not
   * run another client's whole backlog first.
   */
  void excuseOlderForwards(long intakeMillis, long runMillis) {
    shorten(intakeMillis + (roundsWithoutTurn <= roundsPerTurn ? runMillis : 0));
  }

  private void shorten(long excusedMillis) {
    millis = Math.max(millis - excusedMillis, Math.min(millis, -MAX_CREDIT_MILLIS));
  }
}
