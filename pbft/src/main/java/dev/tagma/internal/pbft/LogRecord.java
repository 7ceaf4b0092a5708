package dev.tagma.internal.pbft;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.util.List;

/**
 * A record that PBFT writes to the log, and replays at a start. The PBFT paper (section 4.3) lets
 * this state be volatile. Here it is on disk before any message that depends on it is sent, because
 * a replica that forgets a vote is faulty.
 */
sealed interface LogRecord extends Encodable {
  int RETAINED_MESSAGE = 1;
  int VIEW_ENTERED = 2;
  int PRE_PREPARED = 3;
  int PREPARED = 4;
  int COMMITTED = 5;
  int ALL_PQ_ENTRIES = 6;

  static LogRecord read(Decoder in) {
    int tag = in.tag();
    return switch (tag) {
      case RETAINED_MESSAGE -> new RetainedMessage(Message.read(in));
      case VIEW_ENTERED -> new ViewEntered(in.number());
      case PRE_PREPARED -> new PrePrepared(in.number(), BatchRange.read(in));
      case PREPARED -> new Prepared(in.number(), in.number());
      case COMMITTED -> new Committed(in.number());
      case ALL_PQ_ENTRIES -> new AllPqEntries(PqEntry.readAll(in));
      default -> throw Decoder.unknownTag("PBFT record", tag);
    };
  }

  /**
   * A message that must survive a crash: a {@link Message.Stable} with a stable checkpoint's
   * certificate, or a {@link Message.NewView} whose base this replica has installed.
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
   * Records that this replica has voted for these batches in a view. Replaying it updates Q, the
   * set that holds the replica's last vote for each slot.
   */
  record PrePrepared(long view, BatchRange batches) implements LogRecord {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PRE_PREPARED).number(view).value(batches);
    }
  }

  /**
   * Records that the batches which this replica last voted for in slots {@code start + 1} to
   * {@code end} have prepared. Replaying it updates P, the set that holds the last prepared batch
   * of each slot.
   */
  record Prepared(long start, long end) implements LogRecord {

    @Override
    public void writeTo(Encoder out) {
      out.tag(PREPARED).number(start).number(end);
    }
  }

  /**
   * Records that the history is final up to a slot, including any slots in which this replica had
   * voted for a different batch.
   */
  record Committed(long slot) implements LogRecord {

    @Override
    public void writeTo(Encoder out) {
      out.tag(COMMITTED).number(slot);
    }
  }

  /**
   * A complete copy of P and Q (each slot's last prepared batch and last vote) above the stable
   * checkpoint, which lets the log drop the earlier records that built them.
   */
  record AllPqEntries(List<PqEntry> slots) implements LogRecord {

    @Override
    public void writeTo(Encoder out) {
      out.tag(ALL_PQ_ENTRIES).list(slots);
    }
  }
}
