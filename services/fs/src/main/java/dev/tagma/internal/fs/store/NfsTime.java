package dev.tagma.internal.fs.store;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.time.Instant;

/**
 * A timestamp in the form of RFC 1813's {@code nfstime3}: unsigned 32-bit seconds since 1970, which
 * last until 2106, and nanoseconds.
 */
public record NfsTime(long seconds, long nanos) {
  static final NfsTime ZERO = new NfsTime(0, 0);

  private static final long NANOS_PER_SECOND = 1_000_000_000;

  static NfsTime of(Instant time) {
    return new NfsTime(time.getEpochSecond(), time.getNano());
  }

  public static NfsTime read(XdrReader in) {
    return new NfsTime(in.unsigned32(), in.unsigned32());
  }

  public void writeTo(XdrWriter out) {
    out.int32((int) seconds).int32((int) nanos);
  }

  public boolean isValid() {
    return nanos < NANOS_PER_SECOND;
  }

  /**
   * Returns {@code max(this, other + 1 ns)}, so that the result is always later than {@code other}.
   */
  NfsTime strictlyAfter(NfsTime other) {
    long total = Math.max(totalNanos(), other.totalNanos() + 1);
    return new NfsTime(total / NANOS_PER_SECOND, total % NANOS_PER_SECOND);
  }

  private long totalNanos() {
    return seconds * NANOS_PER_SECOND + nanos;
  }
}
