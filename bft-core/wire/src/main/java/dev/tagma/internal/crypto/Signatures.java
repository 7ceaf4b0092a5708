package dev.tagma.internal.crypto;

import dev.tagma.Bytes;

/** A signature scheme. Its signers and verifiers are thread-safe. */
public interface Signatures {
  int KEY_BYTES = 32;
  int SIGNATURE_BYTES = 64;

  /** Signs with one key. The same message always gets the same signature. */
  interface Signer {
    Bytes sign(byte[] message);
  }

  /** Checks the signatures of one key. */
  interface Verifier {
    boolean verify(byte[] message, Bytes signature);
  }

  Bytes publicKey(Bytes secret);

  Signer signer(Bytes secret);

  /** Returns a verifier, which accepts nothing if the key is not a valid one. */
  Verifier verifier(Bytes publicKey);
}
