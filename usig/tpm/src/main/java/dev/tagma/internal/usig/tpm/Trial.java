package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.util.Clock;
import java.io.IOException;

/**
 * The first UIs of a new counter, made one right after another so that a throttle shows.
 *
 * @param sample the last one's certificate
 * @param base the TPM's value for that
 */
record Trial(Bytes sample, long base, int millis) {
  private static final int TIMED_UIS = 2;

  /** Tries a chip whose pin has the base 0. */
  static Trial of(Chip chip) throws IOException {
    byte[] sample = chip.certify(Enrolment.subject());
    long millis = UsigPin.MAX_MILLIS;
    for (int i = 0; i < TIMED_UIS; i++) {
      long begun = Clock.SYSTEM.elapsedMillis();
      sample = chip.certify(Enrolment.subject());
      millis = Math.min(millis, Clock.SYSTEM.elapsedMillis() - begun);
    }
    return new Trial(Bytes.of(sample), chip.spent(), (int) millis);
  }
}
