package dev.tagma.internal.zyzzyva;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signatures;
import java.util.List;

/** A replica's signature. What it signs stands beside it. */
public record Signature(ReplicaId signer, Bytes bytes) implements Encodable {
  static Signature of(Keyring keyring, ReplicaId self, Purpose purpose, Encodable content) {
    return new Signature(self, keyring.sign(purpose, Digest.of(content.encode())));
  }

  static Signature read(Decoder in) {
    return new Signature(ReplicaId.read(in), in.raw(Signatures.SIGNATURE_BYTES));
  }

  static List<Signature> readAll(Decoder in) {
    return in.list(Limits.REPLICAS, Signature::read);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(signer).raw(bytes);
  }
}
