package dev.tagma.internal.sim.keys;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signatures;

/**
 * A signature scheme made of one hash, which replaces Ed25519 in simulations and is a hundred times
 * faster. It is not secure: anyone who has the public key could forge a signature, but no simulated
 * process does.
 */
public final class HashSignatures implements Signatures {
  @Override
  public Bytes publicKey(Bytes secret) {
    return Digest.of(secret).toBytes();
  }

  @Override
  public Signer signer(Bytes secret) {
    Bytes key = publicKey(secret);
    return message -> tag(key, message);
  }

  @Override
  public Verifier verifier(Bytes publicKey) {
    return (message, signature) -> tag(publicKey, message).equals(signature);
  }

  private static Bytes tag(Bytes key, byte[] message) {
    return Digest.of(new Encoder().raw(key).raw(message)).toBytes().concat(key);
  }
}
