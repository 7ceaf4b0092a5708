package dev.tagma.internal.replica.peer;

import static dev.tagma.internal.codec.MalformedException.require;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.crypto.Signatures;

/**
 * A replica's signed request to replace the primary of a view that the replica has entered. The
 * sender goes on working in that view until f+1 replicas have complained. This is
 * I-HATE-THE-PRIMARY in section 4.3.3 of Kotla's dissertation xBFT (2008), and REQ-VIEW-CHANGE in
 * section 4 of the MinBFT paper (Veronese and others, 2013). Tagma uses it under every protocol.
 */
public record Complaint(ReplicaId sender, long view, Bytes signature) implements Encodable {
  public static Complaint sign(Keyring keyring, ReplicaId self, long view) {
    return new Complaint(self, view, keyring.sign(SignatureDomain.COMPLAINT, content(view)));
  }

  public static Complaint read(Decoder in) {
    return new Complaint(ReplicaId.read(in), in.number(), in.raw(Signatures.SIGNATURE_BYTES));
  }

  public void authenticate(Keyring keyring) {
    require(
        keyring.verify(sender, SignatureDomain.COMPLAINT, content(view), signature),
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
