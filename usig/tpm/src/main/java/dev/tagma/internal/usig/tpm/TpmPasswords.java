package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.util.Optional;

/**
 * The TPM passwords that an enrolment uses. A missing owner, endorsement or SRK password means the
 * empty password on a TPM 2.0, and the well-known secret (20 zero bytes) on a TPM 1.2.
 *
 * @param owner the password of the TPM's owner
 * @param endorsement the password of a TPM 2.0's endorsement hierarchy, without which the TPM signs
 *     no audit digest
 * @param srk the password of a TPM 1.2's storage root key
 * @param key the password to give the new key and counter, or empty for a random one
 */
public record TpmPasswords(
    Optional<Bytes> owner, Optional<Bytes> endorsement, Optional<Bytes> srk, Optional<Bytes> key) {
  public static final TpmPasswords NONE =
      new TpmPasswords(Optional.empty(), Optional.empty(), Optional.empty(), Optional.empty());

  /**
   * Returns the exception for a password that the TPM has rejected. The failure is permanent so
   * that the password is never tried twice, since a TPM locks itself after a few wrong passwords.
   */
  static CounterRefusedException rejected(String passwordName) {
    return new CounterRefusedException(
        "the TPM rejects the %s password, which 'tagma enrol --%s-password-file' takes"
            .formatted(passwordName, passwordName));
  }
}
