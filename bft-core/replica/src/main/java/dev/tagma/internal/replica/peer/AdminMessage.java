package dev.tagma.internal.replica.peer;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.AbortDecision;
import dev.tagma.internal.abort.AdminApproval;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.Readiness;
import java.util.ArrayList;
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
  int ASK_EPOCHS = 30;
  int EPOCH_RECORDS = 31;
  int ASK_RECOVERY = 8;
  int RECOVERY = 9;
  int ASK_RECOVERY_GRANT = 20;
  int RECOVERY_GRANT = 21;
  int ASK_STUCK = 10;
  int STUCK_REPORT = 11;
  int DECIDE_ABORT = 12;
  int ABORT_OUTCOME = 13;
  int ASK_ABORT_APPROVALS = 14;
  int ABORT_APPROVALS = 15;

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
      case ASK_EPOCHS -> new AskEpochs(in.number());
      case EPOCH_RECORDS ->
        new EpochRecords(
            in.number(), in.list(EpochRecords.MAX_RECORDS, each -> each.bytes(Limits.FRAME_BYTES)));
      case ASK_RECOVERY -> new AskRecovery(in.flag(), in.number(), Signature.readAll(in));
      case ASK_RECOVERY_GRANT -> new AskRecoveryGrant(ReplicaId.read(in));
      case RECOVERY_GRANT -> new RecoveryGrant(in.optional(Signature::read));
      case RECOVERY ->
        new RecoveryState(in.constant(RecoveryPhase.class), in.number(), in.text(4096));
      case ASK_STUCK -> new AskStuck();
      case STUCK_REPORT -> new StuckReport(in.optional(StuckStatement::read));
      case DECIDE_ABORT -> new DecideAbort(AdminApproval.read(in));
      case ABORT_OUTCOME ->
        new AbortOutcome(in.flag(), in.list(Limits.CLIENTS, AdminApproval::read));
      case ASK_ABORT_APPROVALS -> new AskAbortApprovals(in.optional(AbortDecision::read));
      case ABORT_APPROVALS -> new AbortApprovals(in.list(Limits.CLIENTS, AdminApproval::read));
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

  /** Asks for the records of the epochs from {@code from} on, for a folder that lacks them. */
  record AskEpochs(long from) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_EPOCHS).number(from);
    }
  }

  /**
   * The answer to {@link AskEpochs}. The record of epoch 0 is the full encoding of the first
   * configuration, and that of any other epoch is the epoch certificate that begins it.
   *
   * @param records the records of consecutive epochs, starting with the epoch {@code from}
   */
  record EpochRecords(long from, List<Bytes> records) implements AdminMessage {
    private static final int MAX_RECORDS = 1024;
    /** The most bytes of records in one answer, unless its first record alone is larger. */
    private static final int MAX_BYTES = 1 << 20;

    /** Returns as many records of a chain that starts at epoch 0 as fit in one answer. */
    public static EpochRecords of(EpochChain epochs, long from) {
      List<EpochCertificate> certificates = epochs.certificatesSince(0);
      List<Bytes> records = new ArrayList<>();
      long bytes = 0;
      for (long epoch = from;
          epoch <= certificates.size() && records.size() < MAX_RECORDS;
          epoch++) {
        Encodable next = epoch == 0
            ? EpochChain.fullEncoding(epochs.first())
            : certificates.get((int) epoch - 1);
        Bytes encoded = Bytes.of(next.encode());
        bytes += encoded.size();
        if (bytes > MAX_BYTES && !records.isEmpty()) {
          break;
        }
        records.add(encoded);
      }
      return new EpochRecords(from, records);
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(EPOCH_RECORDS).number(from).number(records.size());
      records.forEach(out::bytes);
    }
  }

  /**
   * Asks how far a replica's proactive recovery has come, and can also start one.
   *
   * @param begin whether the replica is to start a recovery
   * @param after when the replica's last recovery ended, as far as the admin knows. With any other
   *     time no recovery starts, so a repeated message cannot start a second one
   * @param grants the signatures of f+1 {@link RecoveryGrant}s for this replica. Without them, only
   *     an admin that needs no other approval can start a recovery
   */
  record AskRecovery(boolean begin, long after, List<Signature> grants) implements AdminMessage {
    public AskRecovery(boolean begin, long after) {
      this(begin, after, List.of());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_RECOVERY).flag(begin).number(after).list(grants);
    }
  }

  /**
   * Asks an executor to confirm that the admins have approved the recovery of a replica. That
   * replica cannot look the approval up itself, since it may be a witness or have a damaged state.
   */
  record AskRecoveryGrant(ReplicaId replica) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_RECOVERY_GRANT).value(replica);
    }
  }

  /**
   * The answer to {@link AskRecoveryGrant}: a signature on the replica's id, or none if the
   * executor's latest stored checkpoint holds no such approval.
   */
  record RecoveryGrant(Optional<Signature> signature) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(RECOVERY_GRANT).optional(signature);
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
   * abort. If one admin is enough for an abort, and execution is waiting or its slot is taking too
   * long, the question also holds execution there for a while, so that a {@link DecideAbort} can
   * arrive.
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
   * Gives an executor the sender's own approval of an abort. With the approvals of enough admins,
   * the executor votes without waiting until all executors are stuck.
   */
  record DecideAbort(AdminApproval approval) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(DECIDE_ABORT).value(approval);
    }
  }

  /**
   * The answer to {@link DecideAbort}.
   *
   * @param isAborted whether an abort that the decision covers has taken effect
   * @param approvals the approvals of that decision that the executor holds, which are none if one
   *     admin is enough
   */
  record AbortOutcome(boolean isAborted, List<AdminApproval> approvals) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ABORT_OUTCOME).flag(isAborted).list(approvals);
    }
  }

  /**
   * Asks which approvals of aborts an executor holds.
   *
   * @param withdrawn a decision whose approval the sender takes back first
   */
  record AskAbortApprovals(Optional<AbortDecision> withdrawn) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ASK_ABORT_APPROVALS).optional(withdrawn);
    }
  }

  /**
   * The answer to {@link AskAbortApprovals}: each admin's latest approval, unless execution has got
   * past its operation.
   */
  record AbortApprovals(List<AdminApproval> approvals) implements AdminMessage {
    @Override
    public void writeTo(Encoder out) {
      out.tag(ADMIN).tag(ABORT_APPROVALS).list(approvals);
    }
  }
}
