package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.usig.Ui;
import java.util.List;

/**
 * A message between replicas, other than a protocol's own. Those follow the tag {@link #PROTOCOL}.
 */
public sealed interface PeerMessage extends Encodable {
  int PROTOCOL = 0;
  int FORWARD = 1;
  int OFFER = 2;
  int WANT_BATCHES = 3;
  int WANT_HISTORY = 4;
  int HISTORY = 5;
  int WANT_STATE = 6;
  int STATE = 7;
  int COMPLAINED = 8;
  int OUTLINE = 9;
  int ENDORSEMENT = 10;
  int HAS_STATE = 11;
  int NEW_KEY = 12;
  int CONSENTED = 13;
  int WISH_TO_LEAVE = 14;
  int MAY_LEAVE = 15;
  int STEPPING_DOWN = 16;
  int ABORT = 17;
  int LAGGING = 18;
  int RUNNING_TIME = 19;

  int MAX_WANTED_BATCHES = 1024;
  int MAX_HISTORY_SLOTS = 4 * Cadence.MAX_WINDOW;

  static PeerMessage read(int tag, Decoder in) {
    return switch (tag) {
      case FORWARD -> new Forward(Envelope.read(in));
      case OFFER -> new Offer(Batch.read(in));
      case OUTLINE ->
        new Outline(
            Digest.read(in), Batch.read(in), in.list(Limits.BATCH_ENVELOPES, Outline.Gap::read));
      case WANT_BATCHES -> new WantBatches(in.list(MAX_WANTED_BATCHES, Digest::read));
      case WANT_HISTORY -> new WantHistory(in.number(), in.upTo(MAX_HISTORY_SLOTS));
      case HISTORY -> new HistoryPart(in.number(), in.list(MAX_HISTORY_SLOTS, Digest::read));
      case WANT_STATE -> WantState.read(in);
      case STATE -> StatePart.read(in);
      case ENDORSEMENT -> new Endorsement(Digest.read(in), Signature.read(in));
      case HAS_STATE -> new HasState();
      case NEW_KEY -> NewKey.read(in);
      case CONSENTED -> new Consented(Envelope.read(in));
      case WISH_TO_LEAVE -> new WishToLeave(in.number());
      case MAY_LEAVE -> new MayLeave(in.number());
      case STEPPING_DOWN -> new SteppingDown(in.number());
      case ABORT -> new OfAbort(AbortMessage.read(in));
      case LAGGING -> new Lagging(in.number());
      case RUNNING_TIME -> new RunningTime(in.number());
      case COMPLAINED -> new Complained(in.list(Limits.REPLICAS, Complaint::read));
      default -> throw Decoder.unknown("peer message", tag);
    };
  }

  private static List<Bytes> pieces(Decoder in) {
    return in.list(StateDiff.MAX_PIECES, each -> each.bytes(Limits.FRAME_BYTES));
  }

  static byte[] ofProtocol(Encodable message) {
    return new Encoder().tag(PROTOCOL).value(message).toArray();
  }

  /** A client's envelope, which a backup passes to the primary. */
  record Forward(Envelope envelope) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(FORWARD).value(envelope);
    }
  }

  /** The sender's complaint, or all that it knows. */
  record Complained(List<Complaint> complaints) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(COMPLAINED).list(complaints);
    }
  }

  /** A batch. It promises nothing: a protocol's messages give it a slot, by its digest. */
  record Offer(Batch batch) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(OFFER).value(batch);
    }
  }

  /** A batch without the envelopes that their clients have sent to every replica. */
  record Outline(Digest whole, Batch rest, List<Gap> gaps) implements PeerMessage {
    /** An envelope that is left out, with its index in the whole batch. */
    public record Gap(int index, Digest envelope) implements Encodable {
      static Gap read(Decoder in) {
        return new Gap(in.upTo(Limits.BATCH_ENVELOPES), Digest.read(in));
      }

      @Override
      public void writeTo(Encoder out) {
        out.number(index).value(envelope);
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(OUTLINE).value(whole).value(rest).list(gaps);
    }
  }

  /** Asks for batches, the most urgent first. */
  record WantBatches(List<Digest> digests) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_BATCHES).list(digests);
    }
  }

  /** Asks for the values of keys in the store of the checkpoint with a root. */
  record WantState(long id, Digest root, List<Bytes> keys) implements PeerMessage {
    static WantState read(Decoder in) {
      return new WantState(in.number(), Digest.read(in), pieces(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_STATE).number(id).value(root).number(keys.size());
      keys.forEach(out::bytes);
    }
  }

  /**
   * The values of the first keys that were asked for. The asker knows the hash that each must have.
   */
  record StatePart(long id, List<Bytes> values) implements PeerMessage {
    static StatePart read(Decoder in) {
      return new StatePart(in.number(), pieces(in));
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(STATE).number(id).number(values.size());
      values.forEach(out::bytes);
    }
  }

  /** Asks which batches fill the slots that follow one. */
  record WantHistory(long after, int slots) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(WANT_HISTORY).number(after).number(slots);
    }
  }

  /**
   * The batches of the slots that follow one. It is believed only if it leads to a stable
   * checkpoint.
   */
  record HistoryPart(long after, List<Digest> batches) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(HISTORY).number(after).list(batches);
    }
  }

  /** One of a handover's signatures, with the hash of what it signs. */
  record Endorsement(Digest closing, Signature signature) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ENDORSEMENT).value(closing).value(signature);
    }
  }

  /** Tells a retired replica that the sender has a state of this epoch on its disk. */
  record HasState() implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(HAS_STATE);
    }
  }

  /**
   * A recovering replica's fresh keys, with its counter's certificate. It counts only on that
   * replica's own connection.
   */
  record NewKey(PublicKeys keys, boolean afresh, Ui ui) implements PeerMessage {

    static NewKey read(Decoder in) {
      return new NewKey(PublicKeys.read(in), in.flag(), Ui.read(in));
    }

    /** Returns what a replica's counter is to certify. */
    public static Digest statement(
        Cluster cluster, ReplicaId replica, PublicKeys keys, boolean afresh) {
      return Purpose.RENEWAL.bind(cluster, replica, Renewal.content(keys, afresh));
    }

    Renewal renewal() {
      return new Renewal(keys, ui.counter());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(NEW_KEY).value(keys).flag(afresh).value(ui);
    }
  }

  /** The sender's consent, which all wait to see ordered. */
  record Consented(Envelope envelope) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(CONSENTED).value(envelope);
    }
  }

  /** Asks whether the sender may go away to recover. */
  record WishToLeave(long tick) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(WISH_TO_LEAVE).number(tick);
    }
  }

  /** The answer, which names the asker's tick. */
  record MayLeave(long tick) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(MAY_LEAVE).number(tick);
    }
  }

  /** The primary asks to be complained of. */
  record SteppingDown(long view) implements PeerMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(STEPPING_DOWN).number(view);
    }
  }

  /** Tells the primary that the sender's execution has a backlog after a slot. */
  record Lagging(long executed) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(LAGGING).number(executed);
    }
  }

  /** How far the agreed time has run on at the sender. See {@link BatchClock}. */
  record RunningTime(long millis) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(RUNNING_TIME).number(millis);
    }
  }

  /** A message about a slot that does not finish, for the execution stage. */
  record OfAbort(AbortMessage message) implements PeerMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ABORT).value(message);
    }
  }
}
