package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ConfigDifference;
import dev.tagma.internal.admin.ProposalClient;
import dev.tagma.internal.admin.ProposalText;
import dev.tagma.internal.cli.output.JsonOutput;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.Proposal;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParentCommand;

/** The {@code tagma admin proposals} command, which lists the open proposals. */
@Command(name = "proposals", description = "Lists the open proposals, and what each would do.")
final class ProposalsCommand implements Callable<Integer> {
  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Option(names = "--json", description = "Prints a JSON array.")
  private boolean json;

  @Override
  public Integer call() throws InterruptedException {
    try (AdminClient admin = new AdminClient(parent.client.read())) {
      ClusterConfig cluster = admin.pollStatuses().cluster();
      List<Proposal> open = cluster.approvalsNeeded() == 1
          ? List.of()
          : new ProposalClient(admin)
              .list().stream().filter(proposal -> proposal.isKnownIn(cluster)).toList();
      if (json) {
        System.out.println(JsonOutput.array(
            open.stream().map(proposal -> toJson(proposal, cluster)).toList()));
      } else if (open.isEmpty()) {
        System.out.println("No proposal is open. A change needs the approval of "
            + ConfigDifference.threshold(cluster) + ".");
      } else {
        open.forEach(proposal -> System.out.print(ProposalText.describe(proposal, cluster)));
      }
    }
    return 0;
  }

  private static JsonOutput.Fields toJson(Proposal proposal, ClusterConfig cluster) {
    return out -> {
      out.writeStringField("id", proposal.id().toString());
      out.writeStringField("proposer", proposal.proposer().name());
      JsonOutput.strings(
          out, "approvers", proposal.approvers().stream().map(ClientId::name).toList());
      JsonOutput.strings(
          out, "rejecters", proposal.rejecters().stream().map(ClientId::name).toList());
      out.writeNumberField("needed", cluster.approvalsNeeded());
      out.writeStringField("lapses", ProposalText.lapsesAt(proposal).toString());
      JsonOutput.strings(out, "effects", ProposalText.effects(proposal, cluster));
    };
  }
}
