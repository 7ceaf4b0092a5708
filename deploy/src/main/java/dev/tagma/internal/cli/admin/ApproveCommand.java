package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminAbortRunner;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ChangeRefusedException;
import dev.tagma.internal.admin.ProposalClient;
import dev.tagma.internal.admin.ProposalText;
import dev.tagma.internal.admin.ReconfigurationRunner;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.ParentCommand;

/** The {@code tagma admin approve} command, which adds this admin's approval to a proposal. */
@Command(
    name = "approve",
    description = "Approves a proposal. The last approval that is needed carries it out.")
final class ApproveCommand implements Callable<Integer> {
  /** How often the approval is tried, if another approval or a recovery comes in between. */
  private static final int ATTEMPTS = 3;

  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Mixin
  private ProposalIdParameter parameter = new ProposalIdParameter();

  @Override
  public Integer call() throws IOException, InterruptedException {
    Digest id = parameter.get();
    try (AdminClient admin = new AdminClient(parent.client.read())) {
      // Aborts are looked for first, since the other proposals cannot be read while execution is
      // stuck.
      admin.pollStatuses();
      AdminAbortRunner aborts = new AdminAbortRunner(admin);
      if (aborts.isProposal(id)) {
        AbortCommand.report(aborts.approve(id));
        return 0;
      }
      ProposalClient proposals = new ProposalClient(admin);
      for (int attempt = 1; ; attempt++) {
        ReplicaPoller.PollResult<ToClient.Status> statuses = admin.pollStatuses();
        Proposal proposal =
            proposals.find(id).orElseThrow(() -> new FatalException(Proposal.NOT_OPEN));
        try {
          approve(admin, statuses, proposal);
          return 0;
        } catch (ChangeRefusedException refused) {
          if (attempt == ATTEMPTS
              || (admin.poller().epochs().number() == statuses.cluster().epoch()
                  && proposals.find(id).equals(Optional.of(proposal)))) {
            throw refused;
          }
        }
      }
    }
  }

  private static void approve(
      AdminClient admin, ReplicaPoller.PollResult<ToClient.Status> statuses, Proposal proposal)
      throws IOException, InterruptedException {
    ClusterConfig cluster = statuses.cluster();
    if (proposal.action() instanceof ProposedAction.Change change
        && proposal.approvedBy(admin.folder().id()).isApproved(cluster)) {
      EpochFollower follower = new EpochFollower(admin.folder(), admin.poller().epochs());
      EpochChain after = new ReconfigurationRunner(admin, Warning::print)
          .approveLast(statuses, proposal.id(), change);
      printApproved(proposal, cluster);
      follower.announce(after.current());
      follower.completeNewClients(after);
      follower.updateLocalMembers(after);
      return;
    }
    Proposal approved = new ProposalClient(admin).approve(proposal.id());
    if (!approved.isApproved(cluster)) {
      System.out.print(ProposalText.describe(approved, cluster));
      return;
    }
    printApproved(approved, cluster);
    if (approved.action() instanceof ProposedAction.Recovery recovery) {
      new RecoveryRunner(admin, RecoveryRunner.DEFAULT_TIMEOUT_SECONDS).run(recovery.replicas());
    } else {
      System.out.println(approved.proposer().name() + " can now run 'tagma backup' again, until "
          + Text.time(approved.lapsesAt()) + ".");
    }
  }

  private static void printApproved(Proposal proposal, ClusterConfig cluster) {
    System.out.print("Proposal " + proposal.id() + " is approved. It:\n"
        + ProposalText.bullets(ProposalText.effects(proposal, cluster)));
  }
}
