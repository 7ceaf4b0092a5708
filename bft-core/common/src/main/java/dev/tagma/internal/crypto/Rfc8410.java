package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import java.util.HexFormat;
import java.util.Optional;

/**
 * The DER encodings of Ed25519 keys, as in RFC 8410. Each is a fixed prefix followed by the 32
 * bytes of the key.
 */
final class Rfc8410 {
  private static final Bytes PRIVATE =
      Bytes.of(HexFormat.of().parseHex("302e020100300506032b657004220420"));
  private static final Bytes PUBLIC = Bytes.of(HexFormat.of().parseHex("302a300506032b6570032100"));

  private Rfc8410() {}

  static byte[] privateKeyInfo(Bytes secret) {
    return PRIVATE.concat(secret).toByteArray();
  }

  static byte[] publicKeyInfo(Bytes key) {
    return PUBLIC.concat(key).toByteArray();
  }

  /**
   * Returns the secret key in a PKCS #8 PrivateKeyInfo, or empty if that does not hold an Ed25519
   * key.
   */
  static Optional<Bytes> secret(Bytes der) {
    return der.size() == PRIVATE.size() + Signatures.KEY_BYTES && der.startsWith(PRIVATE)
        ? Optional.of(der.slice(PRIVATE.size(), der.size()))
        : Optional.empty();
  }
}
