package dev.tagma.internal.abort;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.crypto.Signatures;

/** One admin's signature on the id of an {@link AbortDecision}. */
public record AdminApproval(ClientId admin, AbortDecision decision, Bytes signature)
    implements Encodable {
  public static AdminApproval sign(Keyring keyring, ClientId admin, AbortDecision decision) {
    return new AdminApproval(
        admin,
        decision,
        keyring.sign(SignatureDomain.APPROVED_ABORT, decision.id(keyring.cluster())));
  }

  public static AdminApproval read(Decoder in) {
    return new AdminApproval(
        ClientId.read(in), AbortDecision.read(in), in.raw(Signatures.SIGNATURE_BYTES));
  }

  /**
   * Returns whether an admin of the keyring's epoch has signed this approval in that epoch. The
   * decision must be one that {@link AbortDecision#of} gives, so that all approvals of one abort
   * have the same id.
   */
  public boolean isValid(Keyring keyring) {
    return keyring.cluster().isAdmin(admin)
        && decision.equals(AbortDecision.of(keyring.cluster(), decision.abort(), decision.force()))
        && keyring.verify(
            admin, SignatureDomain.APPROVED_ABORT, decision.id(keyring.cluster()), signature);
  }

  /** Throws a {@link MalformedException} unless {@link #isValid} holds. */
  public void require(Keyring keyring) {
    MalformedException.require(isValid(keyring), "no admin has signed an approval of an abort");
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(admin).value(decision).raw(signature);
  }
}
