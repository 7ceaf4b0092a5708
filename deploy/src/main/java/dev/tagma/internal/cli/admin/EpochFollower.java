package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.admin.ConfigDifference;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.LocalProcessGroup;
import dev.tagma.internal.cli.option.ApprovalOptions;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * Reports a new epoch to the admin, and brings the folders and processes on this machine into line
 * with it. It must be created before the change, since it notes which counters are in use.
 */
final class EpochFollower {
  private final ClientFolder admin;
  private final Optional<ClusterFolder> clusterFolder;
  private final ClusterConfig old;
  private final Map<ReplicaId, Path> oldCounters;

  EpochFollower(ClientFolder admin, EpochChain before) throws IOException {
    this.admin = admin;
    old = before.current();
    clusterFolder = ClusterFolder.containing(admin);
    if (clusterFolder.isPresent()) {
      clusterFolder.get().storeEpochs(before);
      for (Path replica : clusterFolder.get().replicas().values()) {
        ClusterFolder.damage(replica)
            .ifPresent(damage -> Warning.print(replica + " is passed over: " + damage));
      }
    }
    oldCounters = clusterFolder.isPresent() ? clusterFolder.get().countersInUse(old) : Map.of();
  }

  Optional<ClusterFolder> clusterFolder() {
    return clusterFolder;
  }

  void announce(ClusterConfig next) {
    printNewEpoch(next);
    if (next.hasKeyPrefixes() && !old.hasKeyPrefixes()) {
      System.out.println(
          "Admins without key prefixes now reach no keys. The clients that still reach all keys: "
              + ConfigDifference.unlimitedClients(next) + ".");
    }
    if (next.approvalsNeeded() != old.approvalsNeeded()
        || (next.approvalsNeeded() > 1 && !next.admins().equals(old.admins()))) {
      System.out.println("A change or a backup now needs the approval of "
          + ConfigDifference.threshold(next) + ".");
      ApprovalOptions.warnIfUnanimous(next);
    }
  }

  void updateLocalMembers(EpochChain after) throws IOException, InterruptedException {
    if (clusterFolder.isPresent()) {
      clusterFolder.get().storeEpochs(after);
      tidyLocalProcesses(clusterFolder.get(), after, oldCounters);
    }
  }

  /**
   * Writes the cluster's public files into the folders of the clients that a proposal has added, if
   * {@code add-client} made those folders beside this admin's.
   */
  void completeNewClients(EpochChain after) throws IOException {
    for (ClusterConfig.Client client : after.current().clientsByName()) {
      if (old.clients().containsKey(client.id())) {
        continue;
      }
      Path folder = AddClientCommand.defaultFolder(admin, client.id());
      KeyFolder keys = new KeyFolder(folder);
      if (Files.isWritable(folder)
          && !Files.exists(folder.resolve(ClusterFile.NAME))
          && keys.hasIntactSigningKey()
          && keys.belongsTo(after.current(), client.id())) {
        AddClientCommand.completeFolder(folder, client.role(), after);
      } else {
        System.out.println("Copy " + ClusterFile.NAME + " from an admin's folder into that of "
            + client.id() + ".");
      }
    }
  }

  private static void printNewEpoch(ClusterConfig cluster) {
    System.out.printf(
        "Epoch %s has begun: %s, f=%s, %s replicas, usig %s.%n",
        cluster.epoch(),
        EnumNames.of(cluster.protocol()),
        cluster.f(),
        cluster.size(),
        cluster.members().stream()
            .map(member -> EnumNames.of(member.usig().backend()))
            .distinct()
            .collect(Collectors.joining(" and ")));
  }

  /**
   * Prints which local replicas of the new epoch must still be started, and stops the local
   * counters that the previous epoch used and the new epoch does not.
   */
  private static void tidyLocalProcesses(
      ClusterFolder clusterFolder, EpochChain epochs, Map<ReplicaId, Path> oldCounters)
      throws IOException, InterruptedException {
    List<Path> stopped = new ArrayList<>();
    for (Map.Entry<ReplicaId, Path> replica : clusterFolder.replicas().entrySet()) {
      if (replica.getKey().index() < epochs.current().size()
          && ClusterFolder.isLocal(
              epochs.current().member(replica.getKey()).address().host())
          && !LocalProcess.replica(replica.getValue()).isRunning()) {
        stopped.add(replica.getValue());
      }
    }
    if (!stopped.isEmpty()) {
      System.out.println(
          "Start " + stopped.stream().map(Path::toString).collect(Collectors.joining(", "))
              + " with: tagma up " + clusterFolder.path());
    }
    List<Path> outdated = oldCounters.entrySet().stream()
        .filter(counter ->
            !epochs.current().hasSameCounter(counter.getKey(), epochs.previous().orElseThrow()))
        .map(Map.Entry::getValue)
        .toList();
    for (LocalProcess counter : counterProcesses(outdated).stop()) {
      System.out.println(counter + " is no longer used, and has been stopped.");
    }
  }

  static LocalProcessGroup counterProcesses(List<Path> folders) {
    return new LocalProcessGroup(folders.stream().map(LocalProcess::counter).toList());
  }
}
