package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.cli.option.ApprovalOptions;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.error.ConfigException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The {@code tagma admin revoke-client} command, which removes clients from the configuration. */
@Command(
    name = "revoke-client",
    description = "Revokes a client's access, even if it is connected.")
final class RevokeClientCommand extends ConfigChangeCommand {
  @Parameters(paramLabel = "NAME", arity = "1..*", description = "The client's name.")
  private List<String> names = new ArrayList<>();

  @Mixin
  private ApprovalOptions approvals = new ApprovalOptions();

  static ClusterConfig.Client find(ClusterConfig cluster, ClientId id) {
    return Optional.ofNullable(cluster.clients().get(id))
        .orElseThrow(() -> new ConfigException(
            "the cluster has no " + id + "; " + ClusterFile.NAME + " lists its clients"));
  }

  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) {
    names.forEach(name -> plan.configBuilder()
        .removeClient(find(plan.configBuilder().old(), ClientId.parse(name)).id()));
    approvals.applyTo(plan.configBuilder());
  }
}
