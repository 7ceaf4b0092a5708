package dev.tagma.internal.usig;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** A unique identifier: a counter value, and the certificate that binds one message to it. */
public record Ui(long counter, Bytes certificate) implements Encodable {
  /** Room for the largest certificates, which are a TPM's. */
  private static final int MAX_CERTIFICATE_BYTES = 2048;

  public static Ui read(Decoder in) {
    return new Ui(in.number(), in.bytes(MAX_CERTIFICATE_BYTES));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(counter).bytes(certificate);
  }
}
