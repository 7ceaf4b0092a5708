package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;

/** What a signed CHECKPOINT says: that a snapshot's slot is settled in a view. */
public record Claim(long view, Snapshot snapshot) implements Encodable {
  public static Claim read(Decoder in) {
    return new Claim(in.number(), Snapshot.read(in));
  }

  public Signature sign(Keyring keyring, ReplicaId self) {
    return Signature.of(keyring, self, Purpose.CHECKPOINT, this);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(view).value(snapshot);
  }
}
