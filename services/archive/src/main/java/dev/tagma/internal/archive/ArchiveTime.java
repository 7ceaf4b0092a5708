package dev.tagma.internal.archive;

import dev.tagma.internal.time.Clock;
import java.time.Instant;

/** Helpers for the archive's times, which are seconds since 1970. */
public final class ArchiveTime {
  public static final long DAY = 86_400;

  /**
   * How far ahead an object's expiry may be set, in days. Amazon S3 locks an object for at most 100
   * years.
   */
  public static final int MAX_DAYS = 36_500;

  private ArchiveTime() {}

  public static long now(Clock clock) {
    return clock.wallMillis() / 1000;
  }

  /**
   * Converts a time, and caps it so that an absurd value from a provider or a forged record cannot
   * throw.
   */
  public static Instant instant(long seconds) {
    return Instant.ofEpochSecond(Math.min(seconds, Instant.MAX.getEpochSecond() / 2));
  }

  public static String format(long seconds) {
    return instant(seconds).toString();
  }
}
