package dev.tagma.internal.minbft;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** A record that MinBFT logs. */
public sealed interface Entry extends Encodable {
  int SEALED = 1;
  int KEPT = 2;
  int ENTERED = 3;
  int QUEUED = 4;
  int HELD = 5;
  int SPENT = 6;

  static Entry read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case SEALED -> new Sealed(Bundle.read(in));
      case QUEUED -> new Queued(Bundle.read(in));
      case KEPT -> new Kept(Message.read(in));
      case ENTERED -> new Entered(in.number(), in.flag());
      case HELD -> new Held(in.number(), in.number());
      case SPENT -> new Spent(Message.read(in));
      default -> throw Decoder.unknown("MinBFT record", tag);
    };
  }

  /** This replica's next bundle, before the USIG is asked to certify it. */
  record Sealed(Bundle bundle) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(SEALED).value(bundle);
    }
  }

  /** The bundle that is to follow the one which the USIG is working on. */
  record Queued(Bundle bundle) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(QUEUED).value(bundle);
    }
  }

  /** A bundle, proof or confirm certificate that this replica's VIEW-CHANGE may have to show. */
  record Kept(Message message) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(KEPT).value(message);
    }
  }

  /** The stand-in for one of this replica's own bundles, which only a later epoch may need. */
  record Spent(Message standIn) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(SPENT).value(standIn);
    }
  }

  /** A view that this replica has entered, and whether the history is that view's from here on. */
  record Entered(long view, boolean active) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ENTERED).number(view).flag(active);
    }
  }

  /**
   * A promise to keep its own bundles after a counter value, until a later slot than this is
   * stable.
   */
  record Held(long after, long lastSlot) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(HELD).number(after).number(lastSlot);
    }
  }
}
