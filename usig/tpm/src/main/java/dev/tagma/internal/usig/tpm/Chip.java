package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.Verifier;
import java.io.IOException;

/** An enrolled counter and its key, on an open connection to their TPM. */
interface Chip {
  /** Returns the check of its certificates. */
  Verifier verifier();

  /**
   * Returns how many values it has spent since its enrolment. It fails if the key is not ready to
   * sign, which after an increment would be too late.
   */
  long spent() throws IOException;

  /** Spends the next value, and returns the certificate that binds it to a subject. */
  byte[] certify(byte[] subject) throws IOException;
}
