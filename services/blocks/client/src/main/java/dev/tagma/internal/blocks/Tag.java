package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** A MAC, cut to 128 bits. A nonce is one too: that of a server to itself. */
public record Tag(long high, long low) implements Encodable {
  public static Tag read(Decoder in) {
    return new Tag(in.fixed64(), in.fixed64());
  }

  /** Compares in a time that tells nothing. */
  public boolean matches(Tag other) {
    return ((high ^ other.high) | (low ^ other.low)) == 0;
  }

  @Override
  public void writeTo(Encoder out) {
    out.fixed64(high).fixed64(low);
  }
}
