package dev.tagma.internal.crypto;

import dev.tagma.Bytes;

/** A signature scheme. Its signers and verifiers are thread-safe. */
public interface Signatures {
  int KEY_BYTES = 32;
  int SIGNATURE_BYTES = 64;

  /**
   * A signer with one secret key. It is deterministic: the same message always gets the same
   * signature.
   */
  interface Signer {
    Bytes sign(byte[] message);
  }

  /** A verifier of the signatures of one public key. */
  interface Verifier {
    boolean verify(byte[] message, Bytes signature);
  }

  Bytes publicKey(Bytes secret);

  Signer signer(Bytes secret);

  /**
   * Returns a verifier for a public key. If the key is invalid, the verifier rejects every
   * signature.
   */
  Verifier verifier(Bytes publicKey);
}
