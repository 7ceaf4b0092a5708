package dev.tagma.internal.replica;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signatures;

/**
 * A replica's signed word that the primary of a view, which it has reached, is not doing its work.
 */
public record Complaint(ReplicaId sender, long view, Bytes signature) implements Encodable {
  public static Complaint sign(Keyring keyring, ReplicaId self, long view) {
    return new Complaint(self, view, keyring.sign(Purpose.COMPLAINT, content(view)));
  }

  static Complaint read(Decoder in) {
    return new Complaint(ReplicaId.read(in), in.number(), in.raw(Signatures.SIGNATURE_BYTES));
  }

  void authenticate(Keyring keyring) {
    require(
        keyring.verify(sender, Purpose.COMPLAINT, content(view), signature),
        "a complaint is badly signed");
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(sender).number(view).raw(signature);
  }

  private static Digest content(long view) {
    return Digest.of(new Encoder().number(view));
  }
}
