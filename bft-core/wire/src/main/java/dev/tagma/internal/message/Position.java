package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** A place in the replicated log: a slot, the hash of the history up to it, and a view. */
public record Position(long view, long slot, Digest history) implements Encodable {
  public static Position read(Decoder in) {
    return new Position(in.number(), in.number(), Digest.read(in));
  }

  /** Returns the hash of a history after one more batch. */
  public static Digest extend(Digest history, Digest batch) {
    return Digest.of(new Encoder(2 * Digest.BYTES).value(history).value(batch));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(view).number(slot).value(history);
  }
}
