package dev.tagma.internal.protocol;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import java.util.List;

/** Equal CHECKPOINTs of n-f replicas, which make a checkpoint stable. */
public record Proof(Claim claim, List<Signature> signatures) implements Encodable {
  public static Proof read(Decoder in) {
    return new Proof(Claim.read(in), Signature.readAll(in));
  }

  /** Throws unless n-f replicas have signed it. */
  public void authenticate(Keyring keyring) {
    Signature.requireQuorum(signatures, keyring, Purpose.CHECKPOINT, claim);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(claim).list(signatures);
  }
}
