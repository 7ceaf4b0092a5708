package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.Arrays;

/** What one server keeps of one version of a block. */
@SuppressWarnings("ArrayRecordComponent") // Fragments are too large to copy, and never compared so.
public record Piece(Label label, byte[] fragment) implements Encodable {
  public static Piece read(Decoder in, Shape shape) {
    return new Piece(Label.read(in, shape), in.rawArray(shape.fragmentBytes()));
  }

  public Digest digest() {
    return label.checksum().digest();
  }

  public boolean isSameAs(Piece other) {
    return label.equals(other.label) && Arrays.equals(fragment, other.fragment);
  }

  @Override
  public void writeTo(Encoder out) {
    out.value(label).raw(fragment);
  }
}
