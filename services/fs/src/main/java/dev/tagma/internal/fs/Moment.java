package dev.tagma.internal.fs;

import dev.tagma.internal.xdr.XdrReader;
import dev.tagma.internal.xdr.XdrWriter;
import java.time.Instant;

/** A time as {@code nfstime3} can hold it: from 1970 to 2106, in nanoseconds. */
record Moment(long seconds, long nanos) {
  static final Moment ZERO = new Moment(0, 0);

  private static final long NANOS_PER_SECOND = 1_000_000_000;

  static Moment of(Instant time) {
    return new Moment(time.getEpochSecond(), time.getNano());
  }

  static Moment read(XdrReader in) {
    return new Moment(in.unsigned32(), in.unsigned32());
  }

  void writeTo(XdrWriter out) {
    out.int32((int) seconds).int32((int) nanos);
  }

  boolean isValid() {
    return nanos < NANOS_PER_SECOND;
  }

  /** Returns this if it is after the other, and otherwise a nanosecond after that. */
  Moment orJustAfter(Moment other) {
    long total = Math.max(totalNanos(), other.totalNanos() + 1);
    return new Moment(total / NANOS_PER_SECOND, total % NANOS_PER_SECOND);
  }

  private long totalNanos() {
    return seconds * NANOS_PER_SECOND + nanos;
  }
}
