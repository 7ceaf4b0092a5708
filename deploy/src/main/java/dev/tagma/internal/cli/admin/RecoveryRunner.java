package dev.tagma.internal.cli.admin;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.LocalProcessGroup;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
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
import java.util.List;
import java.util.Optional;

/**
 * Runs proactive recoveries, one replica at a time. It restarts a local replica itself, unless that
 * is embedded in an application or belongs to another user. It asks any other replica over the
 * network to recover.
 */
final class RecoveryRunner {
  static final int DEFAULT_TIMEOUT_SECONDS = 3_600;

  private static final long POLL_MILLIS = 100;

  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(3);

  /**
   * The time that a replica gets to step down and stop, in addition to its configured wait for a
   * safe moment to recover. After that it is stopped by a signal.
   */
  private static final long STOP_GRACE_MILLIS = 30_000;

  private final AdminClient admin;
  private final int seconds;

  /** Creates a runner that waits for each replica for at most {@code seconds}. */
  RecoveryRunner(AdminClient admin, int seconds) {
    this.admin = admin;
    this.seconds = seconds;
  }

  /** Recovers the replicas, and prints the report of each. */
  void run(List<ReplicaId> replicas) throws IOException, InterruptedException {
    Optional<ClusterFolder> clusterFolder = ClusterFolder.containing(admin.folder());
    for (ReplicaId replica : replicas) {
      Optional<Path> local = clusterFolder
          .map(each -> each.replicas().get(replica))
          .filter(path -> ClusterFolder.isLocal(
              admin.poller().epochs().current().member(replica).address().host()));
      System.out.println(Text.printable(
          local.isPresent() && mayRestart(local.get())
              ? restartAsWatchdog(local.get())
              : requestRecovery(replica)));
      if (clusterFolder.isPresent()) {
        clusterFolder.get().storeEpochs(admin.poller().epochs());
      }
    }
  }

  /** Returns whether f+1 executors confirm that the admins have approved a replica's recovery. */
  boolean isGranted(ReplicaId replica) throws InterruptedException {
    return Signature.hasFPlusOneSigners(
        askGrants(replica),
        Ed25519Signatures.fastest(),
        admin.poller().epochs().current(),
        SignatureDomain.RECOVERY_GRANT,
        replica);
  }

  /** Returns the executors' grants for the current epoch, or none if this admin needs none. */
  private List<Signature> askGrants(ReplicaId replica) throws InterruptedException {
    if (admin.poller().epochs().current().decidesAlone(admin.folder().id())) {
      return List.of();
    }
    return admin
        .poller()
        .ask(
            new AdminMessage.AskRecoveryGrant(replica).encode(),
            in -> AdminMessage.readIf(in, AdminMessage.RecoveryGrant.class),
            any -> true,
            ANSWER_TIMEOUT)
        .answers()
        .stream()
        .flatMap(grant -> grant.signature().stream())
        .toList();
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
  private String requestRecovery(ReplicaId replica) throws InterruptedException {
    long startedAt = Clock.SYSTEM.elapsedMillis();
    long lastRecoveryEnded = askRecoveryState(replica, new AdminMessage.AskRecovery(false, 0))
        .orElseThrow(
            () -> new FatalException(
                replica
                    + " does not answer. To recover it, make the file 'recover' in its folder, and start it"))
        .ended();
    while (true) {
      Optional<AdminMessage.RecoveryState> now = askRecoveryState(
          replica, new AdminMessage.AskRecovery(true, lastRecoveryEnded, askGrants(replica)));
      if (now.isPresent() && now.get().ended() != lastRecoveryEnded) {
        return now.get().report();
      }
      sleepOrTimeOut(
          startedAt,
          replica,
          now.map(state -> "is still " + EnumNames.of(state.phase())).orElse("does not answer"));
    }
  }

  private Optional<AdminMessage.RecoveryState> askRecoveryState(
      ReplicaId replica, AdminMessage.AskRecovery question) throws InterruptedException {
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
