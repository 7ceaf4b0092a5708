package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Operation;
import java.util.OptionalLong;

/** An admin's ordered operation. Each has a checkpoint taken at its slot, and returns that slot. */
public sealed interface Decree extends Encodable {
  int CHECKPOINT = 1;
  int RECONFIGURE = 2;
  int RECONFIGURE_WITH_TIME = 3;

  static Decree read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case CHECKPOINT -> new Checkpoint();
      case RECONFIGURE -> new Reconfigure(Change.read(in), in.number());
      case RECONFIGURE_WITH_TIME ->
        new Reconfigure(Change.read(in), in.number(), OptionalLong.of(in.number()));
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
   * @param time what the agreed time is set back to, in milliseconds since 1970. That takes a new
   *     epoch, because the batches that are already ordered after it still have the old time
   */
  record Reconfigure(Change change, long lastSlot, OptionalLong time) implements Decree {
    public Reconfigure(Change change, long lastSlot) {
      this(change, lastSlot, OptionalLong.empty());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(time.isPresent() ? RECONFIGURE_WITH_TIME : RECONFIGURE)
          .value(change)
          .number(lastSlot);
      time.ifPresent(out::number);
    }
  }
}
