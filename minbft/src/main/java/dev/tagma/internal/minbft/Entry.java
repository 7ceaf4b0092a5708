package dev.tagma.internal.minbft;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/** A record that MinBFT logs. */
sealed interface Entry extends Encodable {
  int SEALED = 1;
  int KEPT = 2;

  static Entry read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case SEALED -> new Sealed(Bundle.read(in));
      case KEPT -> new Kept(Message.read(in));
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

  /** A proof, or a bundle of this replica's or the primary's stream: what justifies its votes. */
  record Kept(Message message) implements Entry {
    @Override
    public void writeTo(Encoder out) {
      out.tag(KEPT).value(message);
    }
  }
}
