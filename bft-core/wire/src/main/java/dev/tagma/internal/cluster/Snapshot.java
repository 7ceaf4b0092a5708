package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** What a checkpoint says: that the history up to a slot leaves the state with a root. */
public record Snapshot(long slot, Digest history, Digest root) implements Encodable {
  public static Snapshot read(Decoder in) {
    return new Snapshot(in.number(), Digest.read(in), Digest.read(in));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(slot).value(history).value(root);
  }
}
