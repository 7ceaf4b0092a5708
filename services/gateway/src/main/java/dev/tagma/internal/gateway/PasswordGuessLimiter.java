package dev.tagma.internal.gateway;

import dev.tagma.internal.gateway.host.PeerIdentity;
import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.Map;

/**
 * Counts the wrong passwords from each {@link PeerIdentity#source} against a limit: a burst of ten,
 * and then one a second. It blocks no guess itself. A wrong password beyond the limit closes its
 * connection, admitted or not, so that each further guess costs a new connection.
 */
final class PasswordGuessLimiter {
  static final int BURST = 10;
  static final int MAX_SOURCES = 4_096;
  static final long INTERVAL_MILLIS = 1_000;

  /**
   * The entry that all further sources share once {@link #MAX_SOURCES} sources are being tracked.
   */
  private static final String OVERFLOW_SOURCE = "";

  private final Clock clock;

  /**
   * For each source, the time at which all its wrong passwords will have been forgotten. Each wrong
   * password moves that time one second further.
   */
  private final Map<String, Long> clearAt = new HashMap<>();

  private long nextSweep = Long.MIN_VALUE;

  PasswordGuessLimiter(Clock clock) {
    this.clock = clock;
  }

  /** Returns whether a source is within its limit, so that one more wrong password is tolerated. */
  boolean allows(String source) {
    long now = clock.elapsedMillis();
    if (now >= nextSweep) {
      clearAt.values().removeIf(time -> time <= now);
      nextSweep = now + INTERVAL_MILLIS;
    }
    return clearAt.getOrDefault(entryOf(source), now) - now <= (BURST - 1) * INTERVAL_MILLIS;
  }

  void countWrong(String source) {
    long now = clock.elapsedMillis();
    String entry = entryOf(source);
    clearAt.put(entry, Math.max(now, clearAt.getOrDefault(entry, now)) + INTERVAL_MILLIS);
  }

  private String entryOf(String source) {
    return clearAt.size() < MAX_SOURCES || clearAt.containsKey(source) ? source : OVERFLOW_SOURCE;
  }
}
