package dev.tagma.internal.replica.reconfig;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.Map;

/** A limit on how many messages of one kind each admin may send in a period. */
final class AdminRateLimit {
  private record Period(long endsAt, int used) {}

  private final Clock clock;
  private final int messages;
  private final long periodMillis;
  private final Map<Principal, Period> periods = new HashMap<>();

  AdminRateLimit(Clock clock, int messages, long periodMillis) {
    this.clock = clock;
    this.messages = messages;
    this.periodMillis = periodMillis;
  }

  /** Counts a message of an admin, and returns false if it is over the limit. */
  boolean tryAcquire(Principal admin) {
    long now = clock.elapsedMillis();
    Period period = periods.get(admin);
    if (period == null || now >= period.endsAt) {
      period = new Period(now + periodMillis, 0);
    }
    if (period.used == messages) {
      return false;
    }
    periods.put(admin, new Period(period.endsAt, period.used + 1));
    return true;
  }
}
