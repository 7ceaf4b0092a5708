package dev.tagma.internal.replica.peer;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Readiness;
import java.util.List;
import java.util.Optional;

/**
 * A message between an admin and one replica, which is not ordered. Its first byte, {@link #ADMIN},
 * tells it from the messages of ordinary clients.
 */
public sealed interface AdminMessage extends Encodable {
  int ADMIN = 100;

  int ASK_READY = 1;
  int READY = 2;
  int STEP_DOWN = 3;
  int ASK_CHECKPOINTS = 4;
  int STORED_CHECKPOINTS = 5;
  int ASK_STATE = 6;
  int STATE_PIECES = 7;
  int ASK_RECOVERY = 8;
  int RECOVERY = 9;
  int ASK_RECOVERY_PERMIT = 20;
  int RECOVERY_PERMIT = 21;
  int ASK_STUCK = 10;
  int STUCK_REPORT = 11;
  int DECIDE_ABORT = 12;
  int ABORT_OUTCOME = 13;

  static AdminMessage read(Decoder in) {
    int tag = in.tagged(ADMIN, Decoder::tag);
    return switch (tag) {
      case ASK_READY -> new AskReady(ConfigChange.read(in), in.number());
      case READY -> new Ready(in.number(), Readiness.read(in));
      case STEP_DOWN -> new StepDown(in.number(), in.number());
      case ASK_CHECKPOINTS -> new AskCheckpoints();
      case STORED_CHECKPOINTS ->
        new StoredCheckpoints(in.list(
            16,
            each -> new StoredCheckpoints.SignedCheckpoint(
                CheckpointId.read(each), Signature.read(each))));
      case ASK_STATE ->
        new AskState(in.tagged(PeerMessage.WANT_STATE, PeerMessage.WantState::read));
      case STATE_PIECES ->
        new StatePieces(in.tagged(PeerMessage.STATE, PeerMessage.StatePart::read));
      case ASK_RECOVERY -> new AskRecovery(in.flag(), in.number(), Signature.readAll(in));
      case ASK_RECOVERY_PERMIT -> new AskRecoveryPermit(ReplicaId.read(in));
      case RECOVERY_PERMIT -> new RecoveryPermit(in.optional(Signature::read));
      case RECOVERY ->
        new RecoveryState(in.constant(RecoveryPhase.class), in.number(), in.text(4096));
      case ASK_STUCK -> new AskStuck();
      case STUCK_REPORT -> new StuckReport(in.optional(StuckStatement::read));
      case DECIDE_ABORT ->
        new DecideAbort(Abort.read(in), AbortMessage.AdminApproval.read(in), in.flag());
      case ABORT_OUTCOME -> new AbortOutcome(in.flag());
      default -> throw Decoder.unknownTag("admin message", tag);
    };
  }

  /**
   * Reads a message from a replica, and returns it only if it is an admin message of the given
   * class.
   */
  static <T extends AdminMessage> Optional<T> readIf(Decoder in, Class<T> kind) {
    return in.peek() == ADMIN
        ? Optional.of(read(in)).filter(kind::isInstance).map(kind::cast)
        : Optional.empty();
  }

  /**
   * Asks whether a replica could run under a configuration change that is ordered no later than
   * {@code lastSlot}.
   */
  record AskReady(ConfigChange change, long lastSlot) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_READY).value(change).number(lastSlot);
    }
  }

  /**
   * The answer to {@link AskReady}.
   *
   * @param lastSlot the slot that the question named
   */
  record Ready(long lastSlot, Readiness readiness) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(READY).number(lastSlot).value(readiness);
    }
  }

  /** Asks a replica to complain of a view's primary, so that the view changes. */
  record StepDown(long epoch, long view) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(STEP_DOWN).number(epoch).number(view);
    }
  }

  /** Asks which checkpoints a replica can serve the state of. */
  record AskCheckpoints() implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_CHECKPOINTS);
    }
  }

  /**
   * The answer to {@link AskCheckpoints}: the last few stable checkpoints that the replica has
   * stored.
   */
  record StoredCheckpoints(List<SignedCheckpoint> checkpoints) implements AdminMessage {
    /**
     * A stable checkpoint, with the signature by which a replica confirms that it has stored the
     * checkpoint.
     */
    public record SignedCheckpoint(CheckpointId checkpoint, Signature signature)
        implements Encodable {
      @Override
      public void writeTo(Encoder out) {
        out.value(checkpoint).value(signature);
      }
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(STORED_CHECKPOINTS).list(checkpoints);
    }
  }

  /**
   * Asks for pieces of a checkpoint's state, as a peer does in a state transfer. An admin sends it
   * to make a backup file.
   */
  record AskState(PeerMessage.WantState want) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_STATE).value(want);
    }
  }

  /** The answer to {@link AskState}: the pieces of the state that the replica supplies. */
  record StatePieces(PeerMessage.StatePart part) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(STATE_PIECES).value(part);
    }
  }

  /**
   * Asks how far a replica's proactive recovery has come, and can also start one.
   *
   * @param begin whether the replica is to start a recovery
   * @param after when the replica's last recovery ended, as far as the admin knows. With any other
   *     time no recovery starts, so a repeated message cannot start a second one
   * @param permits the signatures of f+1 {@link RecoveryPermit}s for this replica. Without them,
   *     only an admin that needs no other approval can start a recovery
   */
  record AskRecovery(boolean begin, long after, List<Signature> permits) implements AdminMessage {
    public AskRecovery(boolean begin, long after) {
      this(begin, after, List.of());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_RECOVERY).flag(begin).number(after).list(permits);
    }
  }

  /**
   * Asks an executor to confirm that the admins have approved the recovery of a replica. That
   * replica cannot look the approval up itself, since it may be a witness or have a damaged state.
   */
  record AskRecoveryPermit(ReplicaId replica) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_RECOVERY_PERMIT).value(replica);
    }
  }

  /**
   * The answer to {@link AskRecoveryPermit}: a signature on the replica's id, or none if the
   * executor's latest stored checkpoint holds no such approval.
   */
  record RecoveryPermit(Optional<Signature> signature) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(RECOVERY_PERMIT).optional(signature);
    }
  }

  /**
   * The answer to {@link AskRecovery}.
   *
   * @param ended when the replica's last recovery ended, in milliseconds since 1970 by its own
   *     clock, or 0 if there was none
   * @param report the report of that recovery
   */
  record RecoveryState(RecoveryPhase phase, long ended, String report) implements AdminMessage {

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(RECOVERY).text(phase.name()).number(ended).text(report);
    }
  }

  /**
   * Asks at which operation a replica's execution is waiting, so that the admin can decide on an
   * abort. If execution is waiting or its slot is taking too long, the question also holds
   * execution there for a while, so that a {@link DecideAbort} can arrive.
   */
  record AskStuck() implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_STUCK);
    }
  }

  /**
   * The answer to {@link AskStuck}. The statement is absent if the replica's execution is not
   * waiting.
   */
  record StuckReport(Optional<StuckStatement> statement) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(STUCK_REPORT).optional(statement);
    }
  }

  /**
   * Asks an executor to vote for an abort with an admin's approval, without waiting until all
   * executors are stuck.
   *
   * @param force whether the executor is to vote even if it may have sent the operation's result
   *     before a restart
   */
  record DecideAbort(Abort abort, AbortMessage.AdminApproval approval, boolean force)
      implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(DECIDE_ABORT).value(abort).value(approval).flag(force);
    }
  }

  /** The answer to {@link DecideAbort}, which says whether the abort has taken effect yet. */
  record AbortOutcome(boolean isAborted) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ABORT_OUTCOME).flag(isAborted);
    }
  }
}
