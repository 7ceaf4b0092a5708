package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.cli.option.MembersOption;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.server.setup.ClientPublicKeyFile;
import dev.tagma.internal.server.setup.ReplicaPublicKeyFile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code tagma admin rotate-keys} command, which replaces the keys of replicas or clients. */
@Command(
    name = "rotate-keys",
    description =
        "Gives replicas or clients new keys. Unless some are named, it makes new ones for all replicas.")
final class RotateKeysCommand extends ConfigChangeCommand {
  @Parameters(paramLabel = "I", description = "Replicas whose folders are beside the admin's.")
  private List<Integer> ids = new ArrayList<>();

  @Option(
      names = "--counters",
      description = "Also gives the replicas whose keys are made here new trusted counters.")
  private boolean counters;

  @Mixin
  private MembersOption members = new MembersOption();

  @Option(
      names = "--clients",
      split = ",",
      paramLabel = "FILE",
      description = "The public-key files that 'tagma keygen' printed in clients' folders.")
  private List<Path> clients = new ArrayList<>();

  @Override
  void planChange(ReconfigurationPlan plan, ClientFolder admin) {
    ClusterConfig old = plan.configBuilder().old();
    List<ReplicaPublicKeyFile> keyFiles = members.read();
    keyFiles.forEach(plan::useKeyFile);
    for (Path file : clients) {
      ClientPublicKeyFile keyFile = ClientPublicKeyFile.read(file);
      plan.configBuilder()
          .putClient(RevokeClientCommand.find(old, keyFile.id()).withKeys(keyFile.keys()));
    }
    List<ReplicaId> localReplicas = ids.isEmpty() && keyFiles.isEmpty() && clients.isEmpty()
        ? old.replicas()
        : ids.stream()
            .map(id ->
                new ReplicaId(OptionValues.requireInRange("a replica's id", id, 0, old.size() - 1)))
            .toList();
    localReplicas.forEach(replica -> plan.rotate(replica, counters));
  }
}
