package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.server.RecoveryFiles;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.Spelling;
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

@Command(
    name = "recover",
    description =
        "Recovers replicas one after another: each restarts, takes fresh keys, and checks its state.")
final class RecoverCommand implements Callable<Integer> {
  private static final long POLL_MILLIS = 100;
  private static final Duration PATIENCE = Duration.ofSeconds(3);

  /** What a replica is given beyond its own wait, to hand over and stop. */
  private static final long LEAVE_MILLIS = 30_000;

  @ParentCommand
  private AdminCommand parent = new AdminCommand();

  @Parameters(paramLabel = "I", description = "The replicas (default: all).")
  private List<Integer> ids = new ArrayList<>();

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "How long to wait for each (default: 3600).")
  private int seconds = 3_600;

  @Override
  public Integer call() throws IOException, InterruptedException {
    Main.inRange("--timeout", seconds, 1, ClientFolder.MAX_TIMEOUT_SECONDS);
    ClientFolder folder = parent.client.read();
    Optional<ClusterFolder> home = ClusterFolder.around(folder);
    try (Admin admin = new Admin(folder)) {
      Cluster cluster = admin.survey().cluster();
      List<ReplicaId> replicas = ids.isEmpty()
          ? cluster.replicas()
          : ids.stream()
              .map(id -> new ReplicaId(Main.inRange("a replica's id", id, 0, cluster.size() - 1)))
              .toList();
      for (ReplicaId replica : replicas) {
        Optional<Path> local = home.map(each -> each.replicas().get(replica))
            .filter(
                path -> ClusterFolder.isLocal(cluster.member(replica).address().host()));
        System.out.println(Text.printable(
            local.isPresent() && isOursToStart(local.get())
                ? restart(local.get())
                : ask(admin, replica)));
        if (home.isPresent()) {
          home.get().spread(admin.canvass().epochs());
        }
      }
    }
    return 0;
  }

  /** An application that embeds a replica keeps it, and so does a user other than this. */
  private static boolean isOursToStart(Path path) throws IOException {
    LocalProcess process = LocalProcess.replica(path);
    return Files.isWritable(path) && (!process.isRunning() || process.handle().isPresent());
  }

  /** Acts as the watchdog of a replica on this machine. */
  private String restart(Path path) throws IOException, InterruptedException {
    ReplicaFolder folder = ReplicaFolder.read(path);
    RecoveryFiles files = new RecoveryFiles(path);
    LocalProcess process = LocalProcess.replica(path);
    LocalProcesses alone = new LocalProcesses(List.of(process));
    long begun = Clock.SYSTEM.elapsedMillis();
    files.markDue();
    while (process.isRunning()
        && Clock.SYSTEM.elapsedMillis() - begun
            < folder.settings().recoveryWaitSeconds() * 1000L + LEAVE_MILLIS) {
      pause(
          begun,
          folder.id(),
          "is still waiting for its turn, and must be started again once it has stopped");
    }
    alone.stop();
    files.markDue();
    alone.start(false);
    while (files.isDue()) {
      process.checkAlive();
      pause(begun, folder.id(), "is still recovering");
    }
    return files.last().report();
  }

  private String ask(Admin admin, ReplicaId replica) throws InterruptedException {
    long begun = Clock.SYSTEM.elapsedMillis();
    long before = state(admin, replica, new AdminMessage.AskRecovery(false, 0))
        .orElseThrow(
            () -> new Halt(
                replica
                    + " does not answer. To recover it, make the file 'recover' in its folder, and start it"))
        .ended();
    while (true) {
      Optional<AdminMessage.RecoveryState> now =
          state(admin, replica, new AdminMessage.AskRecovery(true, before));
      if (now.isPresent() && now.get().ended() != before) {
        return now.get().report();
      }
      pause(
          begun,
          replica,
          now.map(state -> "is still " + Spelling.of(state.phase())).orElse("does not answer"));
    }
  }

  private static Optional<AdminMessage.RecoveryState> state(
      Admin admin, ReplicaId replica, AdminMessage.AskRecovery question)
      throws InterruptedException {
    return admin
        .canvass()
        .ask(
            replica,
            question.encode(),
            in -> AdminMessage.readIf(in, AdminMessage.RecoveryState.class),
            PATIENCE);
  }

  private void pause(long begun, ReplicaId replica, String standing) throws InterruptedException {
    if (Clock.SYSTEM.elapsedMillis() - begun > seconds * 1000L) {
      throw new Halt("after " + seconds + " s " + replica + " " + standing + "; its log says more");
    }
    Thread.sleep(POLL_MILLIS);
  }
}
