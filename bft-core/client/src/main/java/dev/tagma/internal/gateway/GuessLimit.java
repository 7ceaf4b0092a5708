package dev.tagma.internal.gateway;

import dev.tagma.internal.util.Clock;
import java.util.HashMap;
import java.util.Map;

/** Allows each source ten wrong passwords at once, and then one a second. */
final class GuessLimit {
  static final int BURST = 10;
  static final int SOURCES = 4_096;
  static final long INTERVAL_MILLIS = 1_000;

  /** Stands for all the sources that find the table full. */
  private static final String OTHERS = "";

  private final Clock clock;

  /** For each source, when its wrong passwords will all have been forgotten. */
  private final Map<String, Long> clearAt = new HashMap<>();

  private long nextSweep = Long.MIN_VALUE;

  GuessLimit(Clock clock) {
    this.clock = clock;
  }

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
    return clearAt.size() < SOURCES || clearAt.containsKey(source) ? source : OTHERS;
  }
}
