package dev.tagma.internal.blocks;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.function.Function;

/** A request or a reply as it is sent, preceded by the id that pairs a reply with its request. */
public record NumberedMessage<T extends Encodable>(long id, T message) implements Encodable {
  public static <T extends Encodable> NumberedMessage<T> decode(
      byte[] bytes, Function<Decoder, T> reader) {
    return Decoder.decode(bytes, in -> new NumberedMessage<>(in.number(), reader.apply(in)));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(id).value(message);
  }
}
