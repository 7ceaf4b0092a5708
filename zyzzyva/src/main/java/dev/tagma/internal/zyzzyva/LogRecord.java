package dev.tagma.internal.zyzzyva;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.protocol.HistorySegment;

/** A record that Zyzzyva writes to the log, and replays at a start. */
public sealed interface LogRecord extends Encodable {
  int RETAINED_MESSAGE = 1;
  int VIEW_ENTERED = 2;
  int OWN_CONFIRM = 3;

  static LogRecord read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case RETAINED_MESSAGE -> new RetainedMessage(Message.read(in));
      case VIEW_ENTERED -> new ViewEntered(in.number());
      case OWN_CONFIRM -> new OwnConfirm(in.number(), HistorySegment.read(in));
      default -> throw Decoder.unknownTag("Zyzzyva record", tag);
    };
  }

  /**
   * A message that must survive a crash: an ORDER, a commit certificate, a stable checkpoint's
   * certificate, a proof of misbehaviour or a {@link Message.Confirmed}. A retained
   * {@code Confirmed} also records that its base has been installed.
   */
  record RetainedMessage(Message message) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RETAINED_MESSAGE).value(message);
    }
  }

  /**
   * Records that this replica has entered a view, and so must never vote in an earlier view again.
   */
  record ViewEntered(long view) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(VIEW_ENTERED).number(view);
    }
  }

  /**
   * Records the base that this replica confirms for a view, so that it cannot confirm a different
   * base after a restart.
   */
  record OwnConfirm(long view, HistorySegment base) implements LogRecord {
    @Override
    public void writeTo(Encoder out) {
      out.tag(OWN_CONFIRM).number(view).value(base);
    }
  }
}
