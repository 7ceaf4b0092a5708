package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * A USIG certificate: a counter value, with the proof that a trusted counter bound one message to
 * that value. Section 2 of the MinBFT paper (Veronese and others, 2013) calls it a unique
 * identifier, or UI.
 *
 * @param counter the counter value
 * @param proof an HMAC, a signature or a TPM's attestation, depending on the counter's form and
 *     back end
 */
public record UsigCertificate(long counter, Bytes proof) implements Encodable {
  /**
   * The limit on the size of a proof. It leaves room for the largest proofs, which are those of
   * TPMs.
   */
  private static final int MAX_PROOF_BYTES = 2048;

  public static UsigCertificate read(Decoder in) {
    return new UsigCertificate(in.number(), in.bytes(MAX_PROOF_BYTES));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(counter).bytes(proof);
  }
}
