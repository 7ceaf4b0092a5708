package dev.tagma.internal.epoch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Operation;
import java.util.List;
import java.util.OptionalLong;

/** An ordered operation of an admin, which the platform executes in place of the service. */
public sealed interface AdminCommand extends Encodable {
  int CHECKPOINT = 1;
  int RECONFIGURE = 2;
  int RECONFIGURE_WITH_TIME = 3;
  int PROPOSE = 4;
  int APPROVE = 5;
  int REJECT = 6;
  int LIST_PROPOSALS = 7;
  int SHOW_PROPOSAL = 8;
  int END_BACKUP = 9;

  /**
   * Reads the command in an operation that is executed under the given rules. The message of an
   * exception becomes the command's result, so for given rules it must stay the same in every
   * release.
   */
  static AdminCommand decode(Operation operation, ExecutionRules rules) {
    ExecutionRules format =
        operation.kind() == Operation.Kind.ADMIN_COMMAND_V2 && rules.version() < 2
            ? ExecutionRules.VERSION_2
            : rules;
    return Decoder.decode(operation.payload(), in -> read(in, format));
  }

  private static AdminCommand read(Decoder in, ExecutionRules rules) {
    int tag = in.tag();
    if (tag > RECONFIGURE && !rules.hasProposals()) {
      throw Decoder.unknownTag("decree", tag);
    }
    return switch (tag) {
      case CHECKPOINT -> new Checkpoint();
      case RECONFIGURE, RECONFIGURE_WITH_TIME ->
        new Reconfigure(
            ConfigChange.readAfterRules(rules.readRequested(in), in),
            in.number(),
            tag == RECONFIGURE_WITH_TIME ? OptionalLong.of(in.number()) : OptionalLong.empty());
      case PROPOSE -> new Propose(ProposedAction.read(in, rules));
      case APPROVE ->
        new Approve(Digest.read(in), ReplicaId.read(in), in.list(Limits.REPLICAS, Readiness::read));
      case REJECT -> new Reject(Digest.read(in));
      case LIST_PROPOSALS -> new ListProposals();
      case SHOW_PROPOSAL -> new ShowProposal(Digest.read(in));
      case END_BACKUP -> new EndBackup();
      default -> throw Decoder.unknownTag("decree", tag);
    };
  }

  default Operation toOperation() {
    boolean isInVersion1 = this instanceof Checkpoint
        || (this instanceof Reconfigure reconfigure
            && reconfigure.change.rules().version() == 1);
    return new Operation(
        isInVersion1 ? Operation.Kind.ADMIN_COMMAND : Operation.Kind.ADMIN_COMMAND_V2,
        Bytes.of(encode()));
  }

  /**
   * The command that begins a backup. It causes a checkpoint at its slot, and returns that slot.
   */
  record Checkpoint() implements AdminCommand {
    @Override
    public void writeTo(Encoder out) {
      out.tag(CHECKPOINT);
    }
  }

  /**
   * The command with which an admin that needs no other approval ends the epoch. It returns its
   * slot.
   *
   * @param lastSlot the last slot at which the command may run. Replicas keep the bundles that the
   *     change's start values depend on only until then
   * @param time the value to which the agreed time is set back, in milliseconds since 1970, or
   *     empty to leave it. Setting it back takes a new epoch, because batches that are already
   *     ordered after this command still carry the old time
   */
  record Reconfigure(ConfigChange change, long lastSlot, OptionalLong time)
      implements AdminCommand {
    public Reconfigure(ConfigChange change, long lastSlot) {
      this(change, lastSlot, OptionalLong.empty());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(time.isPresent() ? RECONFIGURE_WITH_TIME : RECONFIGURE)
          .value(change)
          .number(lastSlot);
      time.ifPresent(out::number);
    }
  }

  /** The command that gives up the caller's grant for a backup, once the backup is made. */
  record EndBackup() implements AdminCommand {
    @Override
    public void writeTo(Encoder out) {
      out.tag(END_BACKUP);
    }
  }

  /**
   * The command that records a proposal with the caller's approval, and returns the
   * {@link Proposal}. If the caller has an open proposal for the same action, it returns that one.
   */
  record Propose(ProposedAction action) implements AdminCommand {
    @Override
    public void writeTo(Encoder out) {
      out.tag(PROPOSE).value(action);
    }
  }

  /**
   * The command that approves a proposal, and returns the {@link Proposal}. The last approval that
   * is needed also carries out the action. Only the last approval of a configuration change uses
   * the fields after the id.
   *
   * @param firstPrimary the primary of the new epoch's view 0
   * @param answers the replicas' answers about the change
   */
  record Approve(Digest id, ReplicaId firstPrimary, List<Readiness> answers)
      implements AdminCommand {
    public Approve(Digest id) {
      this(id, new ReplicaId(0), List.of());
    }

    @Override
    public void writeTo(Encoder out) {
      out.tag(APPROVE).value(id).value(firstPrimary).list(answers);
    }
  }

  /** The command that rejects or withdraws a proposal, and returns the {@link Proposal}. */
  record Reject(Digest id) implements AdminCommand {
    @Override
    public void writeTo(Encoder out) {
      out.tag(REJECT).value(id);
    }
  }

  /** The command that returns the ids of the open proposals, as a list, the oldest first. */
  record ListProposals() implements AdminCommand {
    @Override
    public void writeTo(Encoder out) {
      out.tag(LIST_PROPOSALS);
    }
  }

  /** The command that returns an optional {@link Proposal}, which is empty unless it is open. */
  record ShowProposal(Digest id) implements AdminCommand {
    @Override
    public void writeTo(Encoder out) {
      out.tag(SHOW_PROPOSAL).value(id);
    }
  }
}
