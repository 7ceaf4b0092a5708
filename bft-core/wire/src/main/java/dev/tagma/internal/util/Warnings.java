package dev.tagma.internal.util;

import java.util.HashSet;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Logs warnings that others can cause at will: at most ten in ten seconds, and none of those twice.
 * Thread-safe.
 */
public final class Warnings {
  private static final int PER_PERIOD = 10;
  private static final long PERIOD_MILLIS = 10_000;

  private final Logger log;
  private final Clock clock;
  private final Set<String> logged = new HashSet<>();
  private long periodEnd;

  public Warnings(Class<?> owner, Clock clock) {
    this.log = LoggerFactory.getLogger(owner);
    this.clock = clock;
  }

  public synchronized void warn(String warning) {
    long now = clock.elapsedMillis();
    if (now >= periodEnd) {
      logged.clear();
      periodEnd = now + PERIOD_MILLIS;
    }
    if (logged.size() < PER_PERIOD && logged.add(warning)) {
      log.warn("{}", warning);
    }
  }
}
