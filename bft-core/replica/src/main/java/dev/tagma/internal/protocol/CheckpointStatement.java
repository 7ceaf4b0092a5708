package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;

/**
 * The statement that a replica signs in a CHECKPOINT message under PBFT and Zyzzyva: the checkpoint
 * has this state root, and its slot has committed (PBFT) or has a commit certificate (Zyzzyva).
 *
 * @param view the view of the commit certificate under Zyzzyva, and always 0 under PBFT
 */
public record CheckpointStatement(long view, CheckpointId checkpoint) implements Encodable {
  public static CheckpointStatement read(Decoder in) {
    return new CheckpointStatement(in.number(), CheckpointId.read(in));
  }

  public Signature sign(Keyring keyring, ReplicaId self) {
    return Signature.of(keyring, self, SignatureDomain.CHECKPOINT, this);
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(view).value(checkpoint);
  }
}
