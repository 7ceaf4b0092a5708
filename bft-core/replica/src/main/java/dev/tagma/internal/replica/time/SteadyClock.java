package dev.tagma.internal.replica.time;

import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.time.Clock;

/**
 * The host's wall clock without its sudden jumps. A step of up to {@link Host#SKEW_MILLIS} is
 * followed at once. A larger jump is followed only once it has lasted for five minutes, and until
 * then this clock counts on from its old time. One instance serves a process through all its
 * epochs. Thread-safe.
 */
public final class SteadyClock {
  /** How long a jump of the host's clock must last before this clock follows it. */
  public static final long JUMP_LASTS_MILLIS = 300_000;

  /**
   * The readings of three clocks at one moment, in milliseconds.
   *
   * @param elapsed the elapsed-time clock, which never jumps
   * @param host the host's wall clock
   * @param steady this steady clock
   */
  record Reading(long elapsed, long host, long steady) {}

  private final Clock clock;

  /** This clock's time minus the elapsed time. */
  private long offset;

  /**
   * The host's wall clock minus the elapsed time. That difference has not jumped since
   * {@link #hostOffsetSince}.
   */
  private long hostOffset;

  private long hostOffsetSince;

  public SteadyClock(Clock clock) {
    this.clock = clock;
    offset = clock.wallMillis() - clock.elapsedMillis();
    hostOffset = offset;
  }

  synchronized Reading read() {
    long elapsed = clock.elapsedMillis();
    long host = Math.max(0, clock.wallMillis());
    if (Math.abs(host - elapsed - hostOffset) > Host.SKEW_MILLIS) {
      hostOffset = host - elapsed;
      hostOffsetSince = elapsed;
    }
    if (Math.abs(host - elapsed - offset) <= Host.SKEW_MILLIS
        || elapsed - hostOffsetSince >= JUMP_LASTS_MILLIS) {
      offset = host - elapsed;
      hostOffset = offset;
      hostOffsetSince = elapsed;
    }
    return new Reading(elapsed, host, Math.max(0, offset + elapsed));
  }
}
