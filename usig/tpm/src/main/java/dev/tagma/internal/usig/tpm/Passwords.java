package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.usig.daemon.Refusal;
import java.util.Optional;

/**
 * The passwords of an enrolment. One that is missing is empty on a TPM 2.0, and the well-known
 * secret on a TPM 1.2.
 *
 * @param endorsement that of a TPM 2.0's endorsement hierarchy, without which it signs no audit
 * @param srk that of a TPM 1.2's storage root key
 * @param key what the new key and counter are to have, if not a random one
 */
public record Passwords(
    Optional<Bytes> owner, Optional<Bytes> endorsement, Optional<Bytes> srk, Optional<Bytes> key) {
  public static final Passwords NONE =
      new Passwords(Optional.empty(), Optional.empty(), Optional.empty(), Optional.empty());

  /** A password is never tried twice, since a TPM locks itself after a few wrong ones. */
  static Refusal rejected(String whose) {
    return new Refusal(
        "the TPM rejects the %s password, which 'tagma enrol --%s-password-file' takes"
            .formatted(whose, whose));
  }
}
