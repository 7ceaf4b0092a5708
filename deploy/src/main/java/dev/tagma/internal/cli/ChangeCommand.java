package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.admin.Enactment;
import dev.tagma.internal.admin.Outfitter;
import dev.tagma.internal.admin.Proposal;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.yaml.Spelling;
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

/** An admin's command that begins a new epoch. */
abstract class ChangeCommand implements Callable<Integer> {
  @ParentCommand
  private AdminCommand parent = new AdminCommand();

  @Option(
      names = "--force",
      description = "Goes on though replicas object, or counters would stop protecting.")
  private boolean force;

  /** Says what is to change. */
  abstract void propose(Proposal proposal, ClientFolder admin) throws IOException;

  /** Returns what to say if the cluster is as asked already. */
  String unchanged(Cluster cluster) {
    return "Nothing is to change: the cluster is as asked, in epoch " + cluster.epoch() + ".";
  }

  /** Does what is left once it has. */
  void conclude(Epochs epochs) throws IOException {}

  @Override
  public final Integer call() throws IOException, InterruptedException {
    ClientFolder folder = parent.client.read();
    Optional<ClusterFolder> home = ClusterFolder.around(folder);
    try (Admin admin = new Admin(folder)) {
      Canvass.Poll<ToClient.Status> survey = admin.survey();
      Epochs before = admin.canvass().epochs();
      if (home.isPresent()) {
        home.get().spread(before);
        for (Path replica : home.get().replicas().values()) {
          ClusterFolder.damage(replica)
              .ifPresent(damage -> Main.warn(replica + " is passed over: " + damage));
        }
      }
      Map<ReplicaId, Path> used =
          home.isPresent() ? home.get().countersInUse(before.current()) : Map.of();
      Proposal proposal = new Proposal(survey, new Outfitter(home, before));
      Optional<Epochs> after = enact(admin, survey, proposal);
      if (after.isEmpty()) {
        System.out.println(unchanged(before.current()));
        return 0;
      }
      report(after.get().current());
      conclude(after.get());
      if (home.isPresent()) {
        home.get().spread(after.get());
        tidy(home.get(), after.get(), used);
      }
    }
    return 0;
  }

  private Optional<Epochs> enact(
      Admin admin, Canvass.Poll<ToClient.Status> survey, Proposal proposal)
      throws IOException, InterruptedException {
    Outfitter outfitter = proposal.outfitter();
    // From the decree on, what was made may be needed, unless the replicas have refused it.
    boolean mayBeNeeded = false;
    try {
      propose(proposal, admin.folder());
      if (!proposal.complete(force)) {
        return Optional.empty();
      }
      LocalProcesses counters = counters(outfitter.counters());
      counters.start(false);
      counters.checkAlive();
      mayBeNeeded = true;
      return Optional.of(new Enactment(admin, Main::warn, force).run(survey, proposal));
    } catch (Enactment.Refused refused) {
      mayBeNeeded = false;
      throw refused;
    } finally {
      if (!mayBeNeeded) {
        counters(outfitter.counters()).stop();
        outfitter.undo();
      }
    }
  }

  private static void report(Cluster cluster) {
    System.out.printf(
        "Epoch %s has begun: %s, f=%s, %s replicas, usig %s.%n",
        cluster.epoch(),
        Spelling.of(cluster.protocol()),
        cluster.f(),
        cluster.size(),
        cluster.members().stream()
            .map(member -> Spelling.of(member.usig().backend()))
            .distinct()
            .collect(Collectors.joining(" and ")));
  }

  /**
   * Stops the counters that the last epoch pinned and this one does not, and says what is left to
   * start.
   */
  private static void tidy(ClusterFolder home, Epochs epochs, Map<ReplicaId, Path> used)
      throws IOException, InterruptedException {
    List<Path> stopped = new ArrayList<>();
    for (Map.Entry<ReplicaId, Path> replica : home.replicas().entrySet()) {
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
              + " with: tagma up " + home.path());
    }
    List<Path> outdated = used.entrySet().stream()
        .filter(counter ->
            !epochs.current().hasSameCounter(counter.getKey(), epochs.previous().orElseThrow()))
        .map(Map.Entry::getValue)
        .toList();
    for (LocalProcess counter : counters(outdated).stop()) {
      System.out.println(counter + " is no longer used, and has been stopped.");
    }
  }

  private static LocalProcesses counters(List<Path> folders) {
    return new LocalProcesses(folders.stream().map(LocalProcess::counter).toList());
  }
}
