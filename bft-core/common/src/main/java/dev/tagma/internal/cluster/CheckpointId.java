package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * The identity of a checkpoint, which holds no state itself. It says that executing the history up
 * to a slot gives a state with a certain root.
 *
 * @param history the history hash at the slot
 * @param root the state root after the slot
 */
public record CheckpointId(long slot, Digest history, Digest root) implements Encodable {
  public static CheckpointId read(Decoder in) {
    return new CheckpointId(in.number(), Digest.read(in), Digest.read(in));
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(slot).value(history).value(root);
  }
}
