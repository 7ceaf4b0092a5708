package dev.tagma.internal.pbft;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/** A record that PBFT logs. */
sealed interface Entry extends Encodable {
  int KEPT = 1;
  int ENTERED = 2;
  int PRE_PREPARED = 3;
  int PREPARED = 4;
  int COMMITTED = 5;
  int REMEMBERED = 6;

  static Entry read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case KEPT -> new Kept(Message.read(in));
      case ENTERED -> new Entered(in.number());
      case PRE_PREPARED -> new PrePrepared(in.number(), Run.read(in));
      case PREPARED -> new Prepared(in.number(), in.number());
      case COMMITTED -> new Committed(in.number());
      case REMEMBERED -> new Remembered(Past.readAll(in));
      default -> throw Decoder.unknown("PBFT record", tag);
    };
  }

  /** A stable checkpoint, or a NEW-VIEW whose base has been installed. */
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

  /** Its votes in a view. */
  record PrePrepared(long view, Run batches) implements Entry {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PRE_PREPARED).number(view).value(batches);
    }
  }

  /** Its last votes for the slots above one, and up to another, have prepared. */
  record Prepared(long start, long end) implements Entry {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PREPARED).number(start).number(end);
    }
  }

  /** The history is final up to a slot, also where this replica had voted for something else. */
  record Committed(long slot) implements Entry {

    @Override
    public void writeTo(Encoder out) {
      out.tag(COMMITTED).number(slot);
    }
  }

  /** All of P and Q. */
  record Remembered(List<Past> slots) implements Entry {

    @Override
    public void writeTo(Encoder out) {
      out.tag(REMEMBERED).list(slots);
    }
  }
}
