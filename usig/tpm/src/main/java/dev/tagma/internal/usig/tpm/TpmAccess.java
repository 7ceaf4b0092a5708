package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;

/**
 * What a driver needs in order to use an enrolled key and counter. It never has the owner's
 * password.
 *
 * @param key a TPM 2.0's persistent handle, or a TPM 1.2's wrapped key
 * @param keyAuth the secret of the key and of the counter
 * @param hierarchyAuth that of a TPM 2.0's endorsement hierarchy, or a TPM 1.2's storage root key
 */
record TpmAccess(Bytes key, Bytes keyAuth, Bytes hierarchyAuth) {
  byte[] keySecret() {
    return keyAuth.toByteArray();
  }

  byte[] hierarchySecret() {
    return hierarchyAuth.toByteArray();
  }
}
