package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.protocol.Trail;

/** A record that Zyzzyva logs. */
public sealed interface Entry extends Encodable {
  int KEPT = 1;
  int ENTERED = 2;
  int CONFIRMING = 3;

  static Entry read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case KEPT -> new Kept(Message.read(in));
      case ENTERED -> new Entered(in.number());
      case CONFIRMING -> new Confirming(in.number(), Trail.read(in));
      default -> throw Decoder.unknown("Zyzzyva record", tag);
    };
  }

  /**
   * A message that must outlive a crash. A {@link Message.Confirmed} says that its base has been
   * installed.
   */
  record Kept(Message message) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(KEPT).value(message);
    }
  }

  /** This replica has left all views before this one. */
  record Entered(long view) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ENTERED).number(view);
    }
  }

  /** The one base that this replica confirms for a view. */
  record Confirming(long view, Trail base) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(CONFIRMING).number(view).value(base);
    }
  }
}
