package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AbortProposal;
import dev.tagma.internal.admin.AdminAbortRunner;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ConfigDifference;
import dev.tagma.internal.admin.ProposalClient;
import dev.tagma.internal.admin.ProposalText;
import dev.tagma.internal.cli.output.JsonOutput;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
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
      ReplicaPoller.PollResult<ToClient.Status> statuses = admin.pollStatuses();
      ClusterConfig cluster = statuses.cluster();
      List<AbortProposal> aborts = List.of();
      List<Proposal> others = List.of();
      if (cluster.approvalsNeeded() > 1) {
        aborts = new AdminAbortRunner(admin).proposals();
        if (statuses.answers().stream()
                .filter(status -> status.stuckOperation().isPresent())
                .count()
            > cluster.f()) {
          Warning.print("execution is stuck, so only the proposals to abort can be shown");
        } else {
          others = new ProposalClient(admin)
              .list().stream().filter(proposal -> proposal.isKnownIn(cluster)).toList();
        }
      }
      if (json) {
        System.out.println(JsonOutput.array(Stream.concat(
                aborts.stream().map(abort -> toJson(abort, cluster)),
                others.stream().map(proposal -> toJson(proposal, cluster)))
            .toList()));
      } else if (aborts.isEmpty() && others.isEmpty()) {
        System.out.println("No proposal is open. A change needs the approval of "
            + ConfigDifference.threshold(cluster) + ".");
      } else {
        aborts.forEach(
            abort -> System.out.print(ProposalText.describe(abort, cluster.approvalsNeeded())));
        others.forEach(proposal -> System.out.print(ProposalText.describe(proposal, cluster)));
      }
    }
    return 0;
  }

  private static JsonOutput.Fields toJson(AbortProposal abort, ClusterConfig cluster) {
    return commonFields(abort.id(), abort.approvers(), List.of(abort.description()), cluster);
  }

  private static JsonOutput.Fields toJson(Proposal proposal, ClusterConfig cluster) {
    return out -> {
      commonFields(
              proposal.id(), proposal.approvers(), ProposalText.effects(proposal, cluster), cluster)
          .writeTo(out);
      out.writeStringField("proposer", proposal.proposer().name());
      JsonOutput.strings(
          out, "rejecters", proposal.rejecters().stream().map(ClientId::name).toList());
      out.writeStringField("lapses", Text.time(proposal.lapsesAt()));
    };
  }

  private static JsonOutput.Fields commonFields(
      Digest id, List<ClientId> approvers, List<String> effects, ClusterConfig cluster) {
    return out -> {
      out.writeStringField("id", id.toString());
      JsonOutput.strings(out, "effects", effects);
      JsonOutput.strings(
          out, "approvers", approvers.stream().map(ClientId::name).toList());
      out.writeNumberField("needed", cluster.approvalsNeeded());
    };
  }
}
