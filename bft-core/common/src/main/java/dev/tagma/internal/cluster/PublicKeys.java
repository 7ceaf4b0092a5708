package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * The public keys that a configuration pins for one replica or client.
 *
 * @param signing an Ed25519 public key
 * @param tls the SHA-256 hash of the TLS key's SubjectPublicKeyInfo
 */
public record PublicKeys(Bytes signing, Digest tls) implements Encodable {
  public static final int SIGNING_BYTES = 32;

  public static PublicKeys read(Decoder in) {
    return new PublicKeys(in.raw(SIGNING_BYTES), Digest.read(in));
  }

  @Override
  public void writeTo(Encoder out) {
    out.raw(signing).value(tls);
  }
}
