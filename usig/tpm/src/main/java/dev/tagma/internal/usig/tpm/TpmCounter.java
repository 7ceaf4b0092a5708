package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.CounterVerifier;
import java.io.IOException;

/** An enrolled counter and its signing key, used over an open connection to their TPM. */
interface TpmCounter {
  /** Returns the verifier of this counter's proofs. */
  CounterVerifier verifier();

  /** Reads the counter's value from the TPM: the number of increments since the enrolment. */
  long currentValue() throws IOException;

  /**
   * Increments the counter, and returns the proof that binds the new value to a subject. An
   * implementation must detect anything that would keep the key from signing before it increments,
   * because a failure after the increment loses that value's USIG certificate for good.
   */
  byte[] certify(byte[] subject) throws IOException;
}
