package dev.tagma.internal.replica.pool;

import dev.tagma.internal.execution.SlotReport;

/**
 * The primary's record of how long one client's operations have recently taken to execute, which
 * decides when that client may have its next turn. It uses measured time instead of counted work,
 * so it includes costs that differ between replicas, such as deleted keys that a scan steps over.
 */
public final class ClientLoad {
  /**
   * A client's turn in a batch ends once its envelopes are expected to take this long to execute.
   */
  public static final long TURN_MICROS = 100_000;

  /**
   * After a turn that took longer than this to execute, the client pauses for as long as the turn
   * took, provided that other clients have requests.
   */
  public static final long LONG_TURN_MICROS = 250_000;

  /**
   * The most unexecuted slots that may hold a client's envelopes. The number is small because the
   * cost of a slot is known only once it has run.
   */
  private static final int MAX_UNEXECUTED_SLOTS = 2;

  /**
   * The higher limit on a client's unexecuted slots that applies while those slots wait for the
   * network instead of for execution. See {@link #SLOW_NETWORK_MILLIS}.
   */
  private static final int MAX_UNEXECUTED_SLOTS_ON_SLOW_NETWORK = 16;
  /**
   * A client's slots count as waiting for the network if execution is idle, although the last of
   * them was proposed at least this long ago.
   */
  private static final long SLOW_NETWORK_MILLIS = 10;
  /**
   * A client gets a further slot only while {@code unexecuted slots * longest recent turn} is below
   * this. For example, a client whose turns take 250 ms is in one unexecuted slot at a time.
   */
  private static final long MAX_UNEXECUTED_MICROS = 200_000;

  /** The remembered length of a client's longest turn halves in this time. */
  private static final double HALF_LIFE_MILLIS = 60_000;

  /**
   * A pause ends early once all other clients have been idle for {@code max(QUIET_MILLIS, turn /
   * 4)}. For example, after a turn of 2 s they must be idle for 500 ms.
   */
  private static final long QUIET_MILLIS = 100;

  private double microsPerOperation;
  private double longestTurnMicros;
  private long longestTurnAt;
  private long pausedUntil;
  private long quietMillis;
  private int unexecutedSlots;
  private long orderedAt;

  /**
   * Returns how long a number of operations are expected to take, at the speed of the client's last
   * turn.
   */
  long expectedMicros(int operations) {
    return (long) (operations * microsPerOperation);
  }

  /**
   * Returns whether the client may have a turn in a batch that is proposed now.
   *
   * @param othersIdleMillis how long no other client has had a request waiting or running
   * @param isExecuting whether the primary's execution has a slot to run
   */
  boolean mayHaveTurn(long now, long othersIdleMillis, boolean isExecuting) {
    boolean awaitsNetwork = !isExecuting && now - orderedAt >= SLOW_NETWORK_MILLIS;
    return (now >= pausedUntil || othersIdleMillis >= quietMillis)
        && unexecutedSlots
            < (awaitsNetwork ? MAX_UNEXECUTED_SLOTS_ON_SLOW_NETWORK : MAX_UNEXECUTED_SLOTS)
        && (unexecutedSlots == 0 || unexecutedSlots * longestTurn(now) < MAX_UNEXECUTED_MICROS);
  }

  /** Returns how many unexecuted slots hold envelopes of this client. */
  int unexecutedSlots() {
    return unexecutedSlots;
  }

  void onOrdered(long now) {
    orderedAt = now;
    unexecutedSlots++;
  }

  void onExecuted(SlotReport.Usage usage, long now) {
    unexecutedSlots--;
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

  /** Forgets the client's unexecuted slots, since the new view may drop them. */
  void onViewChanged() {
    unexecutedSlots = 0;
  }

  private double longestTurn(long now) {
    return longestTurnMicros * Math.pow(0.5, (now - longestTurnAt) / HALF_LIFE_MILLIS);
  }
}
