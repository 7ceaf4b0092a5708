package dev.tagma.internal.replica;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.StopStatement;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Change;
import java.util.List;
import java.util.Optional;

/**
 * What passes between an admin and one replica, unordered. Its first byte sets it apart from other
 * clients' messages.
 */
public sealed interface AdminMessage extends Encodable {
  int ADMIN = 100;

  int ASK_READY = 1;
  int READY = 2;
  int STEP_DOWN = 3;
  int ASK_STORED = 4;
  int STORED = 5;
  int WANT = 6;
  int PART = 7;
  int ASK_RECOVERY = 8;
  int RECOVERY = 9;
  int ASK_STOP = 10;
  int STOP_REPORT = 11;
  int DECIDE = 12;
  int DECIDED = 13;

  static AdminMessage read(Decoder in) {
    int tag = in.tagged(ADMIN, Decoder::tag);
    return switch (tag) {
      case ASK_READY -> new AskReady(Change.read(in), in.number());
      case READY ->
        new Ready(in.number(), in.text(4096), in.list(Limits.REPLICAS, Decoder::number));
      case STEP_DOWN -> new StepDown(in.number(), in.number());
      case ASK_STORED -> new AskStored();
      case STORED ->
        new Stored(
            in.list(16, each -> new Stored.Signed(Snapshot.read(each), Signature.read(each))));
      case WANT -> new Want(in.tagged(PeerMessage.WANT_STATE, PeerMessage.WantState::read));
      case PART -> new Part(in.tagged(PeerMessage.STATE, PeerMessage.StatePart::read));
      case ASK_RECOVERY -> new AskRecovery(in.flag(), in.number());
      case RECOVERY ->
        new RecoveryState(in.constant(Recovery.Phase.class), in.number(), in.text(4096));
      case ASK_STOP -> new AskStop();
      case STOP_REPORT -> new StopReport(in.optional(StopStatement::read));
      case DECIDE -> new Decide(Abort.read(in), AbortMessage.Approval.read(in), in.flag());
      case DECIDED -> new Decided(in.flag());
      default -> throw Decoder.unknown("admin message", tag);
    };
  }

  /** Reads a replica's message to an admin, if it is of one kind. */
  static <T extends AdminMessage> Optional<T> readIf(Decoder in, Class<T> kind) {
    return in.peek() == ADMIN
        ? Optional.of(read(in)).filter(kind::isInstance).map(kind::cast)
        : Optional.empty();
  }

  /** Asks whether a replica could follow a change that is ordered no later than a slot. */
  record AskReady(Change change, long lastSlot) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_READY).value(change).number(lastSlot);
    }
  }

  /**
   * The answer to the question that named a slot.
   *
   * @param objection why it could not, or empty
   * @param counters see {@link dev.tagma.internal.protocol.Protocol#holdCounters}
   */
  record Ready(long lastSlot, String objection, List<Long> counters) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(READY).number(lastSlot).text(objection).number(counters.size());
      counters.forEach(out::number);
    }
  }

  /** Asks a replica to complain of a view. */
  record StepDown(long epoch, long view) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(STEP_DOWN).number(epoch).number(view);
    }
  }

  /** Asks which checkpoints a replica can serve. */
  record AskStored() implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_STORED);
    }
  }

  /** The last few stable checkpoints that a replica has stored. */
  record Stored(List<Signed> checkpoints) implements AdminMessage {
    /** One of them. */
    public record Signed(Snapshot checkpoint, Signature signature) implements Encodable {
      @Override
      public void writeTo(Encoder out) {
        out.value(checkpoint).value(signature);
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(STORED).list(checkpoints);
    }
  }

  /** A question of a state transfer. */
  record Want(PeerMessage.WantState want) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(WANT).value(want);
    }
  }

  /** Its answer. */
  record Part(PeerMessage.StatePart part) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(PART).value(part);
    }
  }

  /**
   * Asks where a replica's recovery stands.
   *
   * @param begin whether it is to recover, if its last recovery is still the one that ended at
   *     {@code after}
   */
  record AskRecovery(boolean begin, long after) implements AdminMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_RECOVERY).flag(begin).number(after);
    }
  }

  /**
   * The answer.
   *
   * @param ended when its last recovery ended, by its own clock, or 0
   * @param report what that found
   */
  record RecoveryState(Recovery.Phase phase, long ended, String report) implements AdminMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(RECOVERY).text(phase.name()).number(ended).text(report);
    }
  }

  /** Asks at which operation a replica's execution has stopped. */
  record AskStop() implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_STOP);
    }
  }

  /** The answer, which is empty if its execution has not stopped. */
  record StopReport(Optional<StopStatement> statement) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(STOP_REPORT).optional(statement);
    }
  }

  /**
   * Asks an executor to promise an abort without waiting for all the others.
   *
   * @param force whether it is to promise though it may have given the result before a restart
   */
  record Decide(Abort abort, AbortMessage.Approval approval, boolean force)
      implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(DECIDE).value(abort).value(approval).flag(force);
    }
  }

  /** The answer, which says whether the abort has taken effect yet. */
  record Decided(boolean isAborted) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(DECIDED).flag(isAborted);
    }
  }
}
