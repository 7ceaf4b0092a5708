package dev.tagma.internal.execution.reconfig;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.state.LayeredState;
import java.util.List;
import java.util.Optional;

/** The part of the state machine that executes admin commands, and decides who may give which. */
public final class AdminCommandExecutor {
  private static final Result NOT_AN_ADMIN = denied("only an admin may do this");
  private static final Result TOO_SOON =
      new Result(Result.Kind.SUSPENDED, Bytes.utf8("this client has only just begun a backup"));

  private final ClusterConfig cluster;
  private final EpochCloser closer;
  private final OpenProposals open;
  private final Grants grants;
  private final ProposalExecutor proposals;

  public AdminCommandExecutor(
      ClusterConfig cluster, Signatures scheme, LayeredState state, EpochCloser closer) {
    this.cluster = cluster;
    this.closer = closer;
    open = new OpenProposals(state);
    grants = new Grants(cluster, state);
    proposals = new ProposalExecutor(cluster, scheme, open, grants, closer);
  }

  /**
   * Returns whether an admin command ends its client's turn in the slot. Such a command may read
   * megabytes and verify signatures, so only an admin that is trusted alone may give many at once.
   */
  public boolean endsTurn(ClientId client) {
    return cluster.isAdminOrBackup(client) && !cluster.decidesAlone(client);
  }

  /** Executes a client's admin command at a slot and an agreed time. */
  public Result run(Operation operation, ClientId client, long slot, long time) {
    if (!cluster.isAdminOrBackup(client)) {
      return NOT_AN_ADMIN;
    }
    try {
      AdminCommand command = AdminCommand.decode(operation, cluster.rules());
      if (command instanceof AdminCommand.Checkpoint) {
        return beginBackup(client, slot, time);
      }
      if (!cluster.isAdmin(client)) {
        return NOT_AN_ADMIN;
      }
      return command instanceof AdminCommand.Reconfigure reconfigure
          ? reconfigure(reconfigure, client, slot, time)
          : Result.done(Bytes.of(runOnProposals(command, client, slot, time).encode()));
    } catch (MalformedException | ConfigException e) {
      return Result.failed(String.valueOf(e.getMessage()));
    }
  }

  private Result beginBackup(ClientId client, long slot, long time) {
    boolean needsGrant = !cluster.decidesAlone(client);
    if (needsGrant) {
      // The closing change has removed all grants, and none may reach the next epoch.
      closer.requireOpen();
    }
    return switch (needsGrant ? grants.beginBackup(client, time) : Grants.BackupStart.BEGUN) {
      case NOT_APPROVED -> needsApprovals("a backup");
      case TOO_SOON -> TOO_SOON;
      case BEGUN -> {
        closer.requestCheckpoint();
        yield slotResult(slot);
      }
    };
  }

  private Result reconfigure(
      AdminCommand.Reconfigure command, ClientId admin, long slot, long time) {
    if (!cluster.decidesAlone(admin)) {
      return needsApprovals("a change");
    }
    ConfigException.require(slot <= command.lastSlot(), "the change was ordered too late");
    closer.close(
        command.change(),
        new ChangeAuthors(
            admin, List.of(admin), Optional.empty(), time, command.time().isPresent()),
        command.time());
    return slotResult(slot);
  }

  /** Executes a command that reads or changes the proposals and grants, and returns its result. */
  private Encodable runOnProposals(AdminCommand command, ClientId admin, long slot, long time) {
    cluster.rules().requireVersion2("proposals");
    // The closing change may have revoked this admin, whose answers must not reach the next epoch.
    closer.requireOpen();
    open.removeLapsed(time);
    if (command instanceof AdminCommand.Propose propose) {
      return proposals.propose(admin, propose.action(), slot, time);
    }
    if (command instanceof AdminCommand.Approve approve) {
      return proposals.approve(admin, approve, slot, time);
    }
    if (command instanceof AdminCommand.Reject reject) {
      return proposals.reject(admin, reject.id());
    }
    if (command instanceof AdminCommand.ShowProposal show) {
      return out -> out.optional(open.find(show.id()));
    }
    if (command instanceof AdminCommand.ListProposals) {
      return out -> out.list(open.ids());
    }
    grants.endBackup(admin);
    return out -> {};
  }

  private Result needsApprovals(String what) {
    return denied(what + " needs the approval of " + cluster.approvalsNeeded() + " admins");
  }

  private static Result denied(String reason) {
    return new Result(Result.Kind.DENIED, Bytes.utf8(reason));
  }

  private static Result slotResult(long slot) {
    return Result.done(new Encoder().number(slot).toBytes());
  }
}
