package dev.tagma.internal.replica;

import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.util.Clock;

/**
 * A host's clock without its sudden jumps. It follows a jump only once that has lasted, and until
 * then counts on from the time before. One serves a process through all its epochs. Thread-safe.
 */
public final class SteadyClock {
  public static final long JUMP_LASTS_MILLIS = 300_000;

  /** One moment by the elapsed time, by the host's clock and by this one, in milliseconds. */
  record Reading(long elapsed, long host, long own) {}

  private final Clock clock;

  /** This clock less the elapsed time. */
  private long offset;

  /** The same for the host's clock, as it has been since a moment. */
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
