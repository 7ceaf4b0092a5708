package dev.tagma.internal.cluster;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * What a cluster pins of a principal.
 *
 * @param signing an Ed25519 public key
 * @param tls the hash of the TLS key's SubjectPublicKeyInfo
 */
public record PublicKeys(Bytes signing, Digest tls) implements Encodable {
  @Override
  public void writeTo(Encoder out) {
    out.bytes(signing).value(tls);
  }
}
