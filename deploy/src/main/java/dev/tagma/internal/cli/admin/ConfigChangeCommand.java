package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.admin.ReconfigurationPlan;
import dev.tagma.internal.admin.ReconfigurationRunner;
import dev.tagma.internal.admin.ReplicaProvisioner;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.LocalProcessGroup;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParentCommand;

/**
 * The base of the {@code tagma admin} commands that change the configuration, and so begin a new
 * epoch.
 *
 * <p>A subclass only describes its change. This class polls the replicas, makes any keys and
 * counters that local replicas need, has the change ordered, and updates the local folders.
 */
abstract class ConfigChangeCommand implements Callable<Integer> {
  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Option(
      names = "--force",
      description =
          "Makes the change even if replicas object, or if the new counters would not stop an intruder.")
  private boolean force;

  /** Adds this command's change to a plan that starts out as the current configuration. */
  abstract void planChange(ReconfigurationPlan plan, ClientFolder admin) throws IOException;

  /** Returns the message to print if the cluster already has the requested configuration. */
  String unchangedMessage(ClusterConfig cluster) {
    return "Nothing is to change: the cluster is as asked, in epoch " + cluster.epoch() + ".";
  }

  /** Finishes the command after the new epoch has begun. By default it does nothing. */
  void onEpochBegun(EpochChain epochs) throws IOException {}

  @Override
  public final Integer call() throws IOException, InterruptedException {
    ClientFolder folder = parent.client.read();
    Optional<ClusterFolder> clusterFolder = ClusterFolder.containing(folder);
    try (AdminClient admin = new AdminClient(folder)) {
      ReplicaPoller.PollResult<ToClient.Status> statuses = admin.pollStatuses();
      EpochChain before = admin.poller().epochs();
      if (clusterFolder.isPresent()) {
        clusterFolder.get().storeEpochs(before);
        for (Path replica : clusterFolder.get().replicas().values()) {
          ClusterFolder.damage(replica)
              .ifPresent(damage -> Warning.print(replica + " is passed over: " + damage));
        }
      }
      Map<ReplicaId, Path> oldCounters = clusterFolder.isPresent()
          ? clusterFolder.get().countersInUse(before.current())
          : Map.of();
      ReconfigurationPlan plan =
          new ReconfigurationPlan(statuses, new ReplicaProvisioner(clusterFolder, before));
      Optional<EpochChain> after = applyChange(admin, statuses, plan);
      if (after.isEmpty()) {
        System.out.println(unchangedMessage(before.current()));
        return 0;
      }
      printNewEpoch(after.get().current());
      onEpochBegun(after.get());
      if (clusterFolder.isPresent()) {
        clusterFolder.get().storeEpochs(after.get());
        tidyLocalProcesses(clusterFolder.get(), after.get(), oldCounters);
      }
    }
    return 0;
  }

  /**
   * Plans the change, starts any new local counters, and has the replicas make the change. Returns
   * the epochs up to the new one, or empty if there is nothing to change.
   */
  private Optional<EpochChain> applyChange(
      AdminClient admin,
      ReplicaPoller.PollResult<ToClient.Status> statuses,
      ReconfigurationPlan plan)
      throws IOException, InterruptedException {
    ReplicaProvisioner provisioner = plan.provisioner();
    // Once the admin command may have been sent, the new epoch may depend on the keys and counters
    // made here. From then on they are deleted only if the replicas refuse the change.
    boolean keepProvisioned = false;
    try {
      planChange(plan, admin.folder());
      if (!plan.complete(force)) {
        return Optional.empty();
      }
      LocalProcessGroup counters = counterProcesses(provisioner.counters());
      counters.start(false);
      counters.checkAlive();
      keepProvisioned = true;
      return Optional.of(
          new ReconfigurationRunner(admin, Warning::print, force).run(statuses, plan));
    } catch (ReconfigurationRunner.ChangeRefusedException refused) {
      keepProvisioned = false;
      throw refused;
    } finally {
      if (!keepProvisioned) {
        counterProcesses(provisioner.counters()).stop();
        provisioner.undo();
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

  private static LocalProcessGroup counterProcesses(List<Path> folders) {
    return new LocalProcessGroup(folders.stream().map(LocalProcess::counter).toList());
  }
}
