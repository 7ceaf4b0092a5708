package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ConfigDifference;
import dev.tagma.internal.admin.EpochFetcher;
import dev.tagma.internal.admin.ProposalText;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.yaml.EnumNames;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParentCommand;

/**
 * The {@code tagma admin history} command, which lists every epoch with its change and authors. It
 * reads them from the epoch certificates, which f+1 replicas have signed, and so also works while
 * the cluster is down.
 */
@Command(
    name = "history",
    description = "Lists every epoch: who proposed and approved what, and when.")
final class HistoryCommand implements Callable<Integer> {
  private static final Duration STATUS_TIMEOUT = Duration.ofSeconds(3);

  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Override
  public Integer call() throws InterruptedException {
    EpochChain epochs;
    try (AdminClient admin = new AdminClient(parent.client.read())) {
      // Connecting to the replicas fetches the epoch certificates that this folder lacks.
      ReplicaPoller.PollResult<ToClient.Status> poll = admin.poller().status(STATUS_TIMEOUT);
      ConfigException.require(
          poll.cluster().isAdmin(admin.folder().id()),
          AdminClient.notAnAdmin(admin.folder().id()));
      if (poll.answers().size() < poll.cluster().quorum()) {
        Warning.print("too few replicas have answered to be sure that there are no later epochs");
        epochs = admin.poller().epochs();
      } else {
        epochs = EpochFetcher.allEpochs(admin, Warning::print);
      }
    }
    ClusterConfig cluster = epochs.first();
    System.out.printf(
        "Epoch %s: %s, with %s, f=%s, and the approval of %s needed%n",
        cluster.epoch(),
        cluster.epoch() == 0 ? "founded" : "the first that this folder has",
        EnumNames.of(cluster.protocol()),
        cluster.f(),
        ConfigDifference.threshold(cluster));
    for (EpochCertificate certificate : epochs.certificatesSince(cluster.epoch())) {
      ConfigChange change = certificate.closing().change();
      List<String> effects = new ArrayList<>(ConfigDifference.describe(cluster, change));
      if (change.authors().filter(ChangeAuthors::setsTime).isPresent()) {
        effects.add("sets the agreed time back");
      }
      System.out.println("Epoch " + change.epoch() + ": "
          + change
              .authors()
              .map(ChangeAuthors::describe)
              .orElse("execution version 1 does not record who began it"));
      System.out.print(ProposalText.bullets(effects));
      cluster = change.applyTo(cluster);
    }
    return 0;
  }
}
