package dev.tagma.internal.codec;

/** A value that has exactly one encoding, so that it can be sent, stored, hashed and signed. */
public interface Encodable {
  void writeTo(Encoder out);

  default byte[] encode() {
    return new Encoder().value(this).toArray();
  }
}
