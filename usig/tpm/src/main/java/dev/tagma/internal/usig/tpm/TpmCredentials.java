package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;

/**
 * The credentials that a TPM driver needs in order to use an enrolled key and counter. They never
 * include the owner's password.
 *
 * @param key the key's persistent handle in a TPM 2.0, or the wrapped key for a TPM 1.2
 * @param keyAuth the secret of both the key and the counter
 * @param hierarchyAuth the secret of a TPM 2.0's endorsement hierarchy, or of a TPM 1.2's storage
 *     root key
 */
record TpmCredentials(Bytes key, Bytes keyAuth, Bytes hierarchyAuth) {
  byte[] keySecret() {
    return keyAuth.toByteArray();
  }

  byte[] hierarchySecret() {
    return hierarchyAuth.toByteArray();
  }
}
