package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.yaml.ConfigException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "revoke-client", description = "Shuts a client out, also where it is connected.")
final class RevokeClientCommand extends ChangeCommand {
  @Parameters(paramLabel = "NAME", arity = "1..*", description = "The client's name.")
  private List<String> names = new ArrayList<>();

  static Cluster.Client find(Cluster cluster, ClientId id) {
    return Optional.ofNullable(cluster.clients().get(id))
        .orElseThrow(() -> new ConfigException(
            "the cluster has no " + id + "; " + ClusterFile.NAME + " lists its clients"));
  }

  @Override
  void propose(Proposal proposal, ClientFolder admin) {
    names.forEach(name -> proposal
        .draft()
        .revoke(find(proposal.draft().old(), ClientId.parse(name)).id()));
  }
}
