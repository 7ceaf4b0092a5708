package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/** What a client sends a server so that it holds its piece of a block. */
@SuppressWarnings("ArrayRecordComponent") // Fragments are too large to copy, and never compared.
public sealed interface Payload extends Encodable {
  Payload NONE = new None();

  static Payload read(Decoder in, Shape shape) {
    int tag = in.tag();
    return switch (tag) {
      case 0 -> NONE;
      case 1 -> new Fragment(Checksum.read(in, shape), in.rawArray(shape.fragmentBytes()));
      case 2 ->
        new Whole(
            Checksum.read(in, shape),
            in.times(shape.m(), data -> data.rawArray(shape.fragmentBytes())));
      default -> throw Decoder.unknown("payload", tag);
    };
  }

  /** For a block of zeros, or a server that has the piece. */
  record None() implements Payload {
    @Override
    public void writeTo(Encoder out) {
      out.tag(0);
    }
  }

  /** The server's own fragment, which fits the checksum. */
  record Fragment(Checksum checksum, byte[] bytes) implements Payload {
    @Override
    public void writeTo(Encoder out) {
      out.tag(1).value(checksum).raw(bytes);
    }
  }

  /** The first m fragments, for a server that the checksum leaves out or is wrong about. */
  record Whole(Checksum checksum, List<byte[]> data) implements Payload {
    @Override
    public void writeTo(Encoder out) {
      out.tag(2).value(checksum);
      data.forEach(out::raw);
    }
  }
}
