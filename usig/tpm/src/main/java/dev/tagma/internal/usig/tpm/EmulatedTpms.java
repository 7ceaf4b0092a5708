package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.CounterSource;
import java.io.IOException;
import java.nio.file.Path;

/** A source of trusted counters that gives each replica its own emulated TPM, run by swtpm. */
public record EmulatedTpms(UsigBackend backend) implements CounterSource {
  @Override
  public UsigForm form() {
    return UsigForm.SIGNATURE;
  }

  @Override
  public UsigPin provideCounter(ReplicaId replica, KeyFolder keys, Path folder) throws IOException {
    return TpmEnrolment.emulate(backend, folder).enrolment().pin();
  }
}
