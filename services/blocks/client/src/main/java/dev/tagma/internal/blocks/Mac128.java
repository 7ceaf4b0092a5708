package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * A MAC, truncated to 128 bits. A nonce has this type too, because it is a MAC under a key that
 * only one server knows (Loft paper, section 3.3.2).
 */
public record Mac128(long high, long low) implements Encodable {
  public static Mac128 read(Decoder in) {
    return new Mac128(in.fixed64(), in.fixed64());
  }

  /**
   * Compares two MACs in constant time, so that the time taken reveals nothing about the right
   * value.
   */
  public boolean matches(Mac128 other) {
    return ((high ^ other.high) | (low ^ other.low)) == 0;
  }

  @Override
  public void writeTo(Encoder out) {
    out.fixed64(high).fixed64(low);
  }
}
