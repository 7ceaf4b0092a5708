package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** A place in the history as of some view: the view, a slot, and the history hash at that slot. */
public record Position(long view, long slot, Digest history) implements Encodable {
  public static Position read(Decoder in) {
    return new Position(in.number(), in.number(), Digest.read(in));
  }

  /**
   * Returns the history hash after one more batch: {@code SHA-256(history || batch digest)}. See
   * section 4.3.2 of Kotla's xBFT (2008).
   */
  public static Digest extend(Digest history, Digest batch) {
    return Digest.of(new Encoder(2 * Digest.BYTES).value(history).value(batch));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(view).number(slot).value(history);
  }
}
