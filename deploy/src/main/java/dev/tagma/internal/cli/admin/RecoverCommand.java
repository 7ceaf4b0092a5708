package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.LocalProcessGroup;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParentCommand;

/**
 * The {@code tagma admin recover} command, which runs a proactive recovery of each chosen replica,
 * one at a time. It restarts a local replica itself, unless that is embedded in an application or
 * belongs to another user. It asks any other replica over the network to recover.
 */
@Command(
    name = "recover",
    description =
        "Recovers replicas one after another: each restarts, takes fresh keys, and checks its state.")
final class RecoverCommand implements Callable<Integer> {
  private static final long POLL_MILLIS = 100;
  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(3);

  /**
   * The time that a replica gets to step down and stop, in addition to its configured wait for a
   * safe moment to recover. After that it is stopped by a signal.
   */
  private static final long STOP_GRACE_MILLIS = 30_000;

  @ParentCommand
  private AdminCommands parent = new AdminCommands();

  @Parameters(paramLabel = "I", description = "The replicas (default: all).")
  private List<Integer> ids = new ArrayList<>();

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "How long to wait for each replica (default: 3600).")
  private int seconds = 3_600;

  @Override
  public Integer call() throws IOException, InterruptedException {
    OptionValues.requireInRange("--timeout", seconds, 1, ClientFolder.MAX_TIMEOUT_SECONDS);
    ClientFolder folder = parent.client.read();
    Optional<ClusterFolder> clusterFolder = ClusterFolder.containing(folder);
    try (AdminClient admin = new AdminClient(folder)) {
      ClusterConfig cluster = admin.pollStatuses().cluster();
      List<ReplicaId> replicas = ids.isEmpty()
          ? cluster.replicas()
          : ids.stream()
              .map(id -> new ReplicaId(
                  OptionValues.requireInRange("a replica's id", id, 0, cluster.size() - 1)))
              .toList();
      for (ReplicaId replica : replicas) {
        Optional<Path> local = clusterFolder
            .map(each -> each.replicas().get(replica))
            .filter(
                path -> ClusterFolder.isLocal(cluster.member(replica).address().host()));
        System.out.println(Text.printable(
            local.isPresent() && mayRestart(local.get())
                ? restartAsWatchdog(local.get())
                : requestRecovery(admin, replica)));
        if (clusterFolder.isPresent()) {
          clusterFolder.get().storeEpochs(admin.poller().epochs());
        }
      }
    }
    return 0;
  }

  /**
   * Returns whether this command may restart a local replica. It may not if the replica is embedded
   * in an application, or belongs to another user.
   */
  private static boolean mayRestart(Path path) throws IOException {
    LocalProcess process = LocalProcess.replica(path);
    return Files.isWritable(path) && (!process.isRunning() || process.handle().isPresent());
  }

  /**
   * Recovers a replica on this machine as its watchdog would: it marks the recovery as due, waits
   * for the replica to stop, and starts it again. Returns the recovery's report.
   */
  private String restartAsWatchdog(Path path) throws IOException, InterruptedException {
    ReplicaFolder folder = ReplicaFolder.read(path);
    RecoveryFiles files = new RecoveryFiles(path);
    LocalProcess process = LocalProcess.replica(path);
    LocalProcessGroup group = new LocalProcessGroup(List.of(process));
    long startedAt = Clock.SYSTEM.elapsedMillis();
    files.markDue();
    while (process.isRunning()
        && Clock.SYSTEM.elapsedMillis() - startedAt
            < folder.settings().recoveryWaitSeconds() * 1000L + STOP_GRACE_MILLIS) {
      sleepOrTimeOut(
          startedAt,
          folder.id(),
          "is still waiting for a safe moment to stop, and must be started again once it has stopped");
    }
    group.stop();
    files.markDue();
    group.start(false);
    while (files.isDue()) {
      process.checkAlive();
      sleepOrTimeOut(startedAt, folder.id(), "is still recovering");
    }
    return files.last().report();
  }

  /**
   * Asks a replica over the network to recover, waits until it has, and returns the recovery's
   * report.
   */
  private String requestRecovery(AdminClient admin, ReplicaId replica) throws InterruptedException {
    long startedAt = Clock.SYSTEM.elapsedMillis();
    long lastRecoveryEnded = askRecoveryState(
            admin, replica, new AdminMessage.AskRecovery(false, 0))
        .orElseThrow(
            () -> new FatalException(
                replica
                    + " does not answer. To recover it, make the file 'recover' in its folder, and start it"))
        .ended();
    while (true) {
      Optional<AdminMessage.RecoveryState> now =
          askRecoveryState(admin, replica, new AdminMessage.AskRecovery(true, lastRecoveryEnded));
      if (now.isPresent() && now.get().ended() != lastRecoveryEnded) {
        return now.get().report();
      }
      sleepOrTimeOut(
          startedAt,
          replica,
          now.map(state -> "is still " + EnumNames.of(state.phase())).orElse("does not answer"));
    }
  }

  private static Optional<AdminMessage.RecoveryState> askRecoveryState(
      AdminClient admin, ReplicaId replica, AdminMessage.AskRecovery question)
      throws InterruptedException {
    return admin
        .poller()
        .ask(
            replica,
            question.encode(),
            in -> AdminMessage.readIf(in, AdminMessage.RecoveryState.class),
            ANSWER_TIMEOUT);
  }

  /**
   * Sleeps until the next poll, or throws if {@code --timeout} has passed. The error message
   * includes {@code progress}, which says what the replica is still doing.
   */
  private void sleepOrTimeOut(long startedAt, ReplicaId replica, String progress)
      throws InterruptedException {
    if (Clock.SYSTEM.elapsedMillis() - startedAt > seconds * 1000L) {
      throw new FatalException(
          "after " + seconds + " s " + replica + " " + progress + "; its output says more");
    }
    Thread.sleep(POLL_MILLIS);
  }
}
