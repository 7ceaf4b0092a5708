package dev.tagma.internal.codec;

/** A value with one encoding. */
public interface Encodable {
  void writeTo(Encoder out);

  default byte[] encode() {
    return new Encoder().value(this).toArray();
  }
}
