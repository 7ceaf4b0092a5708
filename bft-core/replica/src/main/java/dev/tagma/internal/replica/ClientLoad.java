package dev.tagma.internal.replica;

import dev.tagma.internal.execution.SlotReport;

/**
 * What one client's operations have lately cost the primary's execution, and when that lets it have
 * its next turn. Time is measured, not counted, so it includes what differs between replicas, such
 * as deleted keys that a scan steps over.
 */
final class ClientLoad {
  /** A client's turn in a batch ends once its envelopes are expected to take this long. */
  static final long TURN_MICROS = 100_000;

  /**
   * A client whose turn took longer than this then pauses for as long, while others have requests.
   */
  static final long LONG_TURN_MICROS = 250_000;

  /**
   * What a slot costs is known only once it has run, so a client is in few unexecuted slots. It may
   * be in more while those wait for a slow network, and in only one if they could take long.
   */
  private static final int OPEN_SLOTS = 2;

  private static final int OPEN_SLOTS_ON_A_SLOW_NETWORK = 16;
  private static final long SLOW_NETWORK_MILLIS = 10;
  private static final long OPEN_MICROS = 200_000;

  /** The longest turn is forgotten by half in this time. */
  private static final double HALF_LIFE_MILLIS = 60_000;

  /**
   * A pause ends when no other client has been heard of for so long, or for a quarter of the turn.
   */
  private static final long QUIET_MILLIS = 100;

  private double microsPerOperation;
  private double longestTurnMicros;
  private long longestTurnAt;
  private long pausedUntil;
  private long quietMillis;
  private int openSlots;
  private long orderedAt;

  long expectedMicros(int operations) {
    return (long) (operations * microsPerOperation);
  }

  /** Takes for how long no other client has had a request waiting or running. */
  boolean mayHaveTurn(long now, long othersIdleMillis, boolean isExecuting) {
    boolean awaitsNetwork = !isExecuting && now - orderedAt >= SLOW_NETWORK_MILLIS;
    return (now >= pausedUntil || othersIdleMillis >= quietMillis)
        && openSlots < (awaitsNetwork ? OPEN_SLOTS_ON_A_SLOW_NETWORK : OPEN_SLOTS)
        && (openSlots == 0 || openSlots * longestTurn(now) < OPEN_MICROS);
  }

  /** Returns how many unexecuted slots the client is in. */
  int openSlots() {
    return openSlots;
  }

  void onOrdered(long now) {
    orderedAt = now;
    openSlots++;
  }

  void onExecuted(SlotReport.Usage usage, long now) {
    openSlots--;
    if (usage.operations() > 0) {
      microsPerOperation = (double) usage.micros() / usage.operations();
    }
    longestTurnMicros = Math.max(longestTurn(now), (double) usage.micros());
    longestTurnAt = now;
    if (usage.micros() > LONG_TURN_MICROS) {
      pausedUntil = Math.max(pausedUntil, now) + usage.micros() / 1000;
      quietMillis = Math.max(QUIET_MILLIS, usage.micros() / 4000);
    }
  }

  /** Forgets the slots that it is in, since a new view may drop them. */
  void onViewChanged() {
    openSlots = 0;
  }

  private double longestTurn(long now) {
    return longestTurnMicros * Math.pow(0.5, (now - longestTurnAt) / HALF_LIFE_MILLIS);
  }
}
