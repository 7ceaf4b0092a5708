package dev.tagma.internal.archive;

import dev.tagma.internal.util.Clock;
import java.time.Instant;

/** The archive's times, in seconds since 1970. */
public final class Times {
  public static final long DAY = 86_400;

  /** The longest that an object can be kept for at a time. Amazon locks for up to 100 years. */
  public static final int MAX_DAYS = 36_500;

  private Times() {}

  public static long now(Clock clock) {
    return clock.wallMillis() / 1000;
  }

  public static Instant instant(long seconds) {
    return Instant.ofEpochSecond(Math.min(seconds, Instant.MAX.getEpochSecond() / 2));
  }

  public static String show(long seconds) {
    return instant(seconds).toString();
  }
}
