package dev.tagma.internal.protocol;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import java.util.List;

/**
 * A checkpoint certificate: the signatures of n-f replicas on one checkpoint statement, which make
 * the checkpoint stable. It is the stable certificate of section 4.4 of the PBFT paper (Castro and
 * Liskov, 2002).
 */
public record CheckpointCertificate(CheckpointStatement statement, List<Signature> signatures)
    implements Encodable {
  public static CheckpointCertificate read(Decoder in) {
    return new CheckpointCertificate(CheckpointStatement.read(in), Signature.readAll(in));
  }

  /** Throws unless n-f different replicas have validly signed the statement. */
  public void authenticate(Keyring keyring) {
    Signature.requireQuorum(signatures, keyring, SignatureDomain.CHECKPOINT, statement);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(statement).list(signatures);
  }
}
