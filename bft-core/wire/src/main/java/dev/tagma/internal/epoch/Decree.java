package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Operation;

/** An admin's ordered operation. Each has a checkpoint taken at its slot, and returns that slot. */
public sealed interface Decree extends Encodable {
  int CHECKPOINT = 1;
  int RECONFIGURE = 2;

  static Decree read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case CHECKPOINT -> new Checkpoint();
      case RECONFIGURE -> new Reconfigure(Change.read(in), in.number());
      default -> throw Decoder.unknown("decree", tag);
    };
  }

  default Operation toOperation() {
    return new Operation(Operation.Kind.DECREE, Bytes.of(encode()));
  }

  /** Does no more than that. */
  record Checkpoint() implements Decree {
    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT);
    }
  }

  /**
   * Ends the epoch.
   *
   * @param lastSlot the latest at which it may, since replicas keep what the change's counter
   *     values need only so long
   */
  record Reconfigure(Change change, long lastSlot) implements Decree {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RECONFIGURE).value(change).number(lastSlot);
    }
  }
}
