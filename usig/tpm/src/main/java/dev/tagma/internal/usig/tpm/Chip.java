package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.Verifier;
import java.io.IOException;

/** An enrolled counter and its key, on an open connection to their TPM. */
interface Chip {
  /** Returns the check of its certificates. */
  Verifier verifier();

  /** Returns how many values it has spent since its enrolment. */
  long spent() throws IOException;

  /**
   * Spends the next value, and returns the certificate that binds it to a subject. Whatever could
   * keep the key from signing must show before the increment, since after it the UI would be lost.
   */
  byte[] certify(byte[] subject) throws IOException;
}
