package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminAbortRunner;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ProposalClient;
import dev.tagma.internal.admin.ProposalText;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.Proposal;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.ParentCommand;

/** The {@code tagma admin reject} command, which rejects a proposal or withdraws one's own. */
@Command(
    name = "reject",
    description = "Rejects a proposal, or withdraws one's own proposal or approval.")
final class RejectCommand implements Callable<Integer> {
  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Mixin
  private ProposalIdParameter parameter = new ProposalIdParameter();

  @Override
  public Integer call() throws InterruptedException {
    Digest id = parameter.get();
    try (AdminClient admin = new AdminClient(parent.client.read())) {
      ClusterConfig cluster = admin.pollStatuses().cluster();
      AdminAbortRunner aborts = new AdminAbortRunner(admin);
      if (aborts.isProposal(id)) {
        System.out.println((aborts.withdraw(id)
                ? "Your approval is withdrawn."
                : "You have not approved this abort.")
            + " The other admins' approvals stay until execution goes on.");
        return 0;
      }
      Proposal proposal = new ProposalClient(admin).reject(id);
      if (proposal.isRejected(cluster)) {
        System.out.println("Proposal " + id + " is closed, and will not be carried out.");
      } else {
        System.out.print(ProposalText.describe(proposal, cluster));
        System.out.println("It stays open, since the other admins could still approve it.");
      }
    }
    return 0;
  }
}
