package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.function.Function;

/** A request or its reply as it travels, after the number that pairs the two. */
public record Numbered<T extends Encodable>(long id, T message) implements Encodable {
  public static <T extends Encodable> Numbered<T> decode(
      byte[] bytes, Function<Decoder, T> reader) {
    return Decoder.decode(bytes, in -> new Numbered<>(in.number(), reader.apply(in)));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(id).value(message);
  }
}
