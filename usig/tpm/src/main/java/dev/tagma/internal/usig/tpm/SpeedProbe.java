package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.Enrolment;
import java.io.IOException;

/**
 * A measurement of how long a newly enrolled TPM counter takes to certify. It makes the counter's
 * first USIG certificates in quick succession, so that any throttling by the TPM shows in the time.
 *
 * @param sample the proof of the last of these certificates, which becomes the enrolment's sample
 * @param countOffset the TPM's count for that last certificate, which from then on stands for the
 *     counter value 0
 * @param millis the shortest time that a certificate took, not counting the first certificate
 */
record SpeedProbe(Bytes sample, long countOffset, int millis) {
  private static final int TIMED_CERTIFICATES = 2;

  /**
   * Measures a counter. The counter's pin must have a count offset of 0, so that its value is the
   * TPM's own count.
   */
  static SpeedProbe measure(TpmCounter counter) throws IOException {
    byte[] sample = counter.certify(Enrolment.sampleSubject());
    long millis = UsigPin.MAX_MILLIS;
    for (int i = 0; i < TIMED_CERTIFICATES; i++) {
      long begun = Clock.SYSTEM.elapsedMillis();
      sample = counter.certify(Enrolment.sampleSubject());
      millis = Math.min(millis, Clock.SYSTEM.elapsedMillis() - begun);
    }
    return new SpeedProbe(Bytes.of(sample), counter.currentValue(), (int) millis);
  }
}
