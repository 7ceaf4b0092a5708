package dev.tagma.internal.cli.backup;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.admin.EpochFetcher;
import dev.tagma.internal.backup.AgeRecipients;
import dev.tagma.internal.backup.BackupFile;
import dev.tagma.internal.backup.BackupSource;
import dev.tagma.internal.backup.BackupWorkspace;
import dev.tagma.internal.backup.OfflineBackup;
import dev.tagma.internal.backup.OnlineBackup;
import dev.tagma.internal.backup.TrustedCluster;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.folder.ReplicaFolder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma backup} command, which writes a backup file from a running cluster or from
 * stopped replicas' folders, or verifies such a file.
 */
@Command(
    name = "backup",
    description = "Copies a cluster's state into a file, or checks such a file.")
public final class BackupCommand implements Callable<Integer> {
  @Parameters(index = "0", paramLabel = "FILE", description = "The backup file.")
  private Path file = Path.of("");

  @Parameters(
      index = "1..*",
      paramLabel = "FOLDER",
      description =
          "With --offline: the folders of at least n-f replicas, or of a cluster that holds them.")
  private List<Path> folders = new ArrayList<>();

  @Mixin
  private ClientFolderOption client = new ClientFolderOption();

  @Option(
      names = "--offline",
      description = "Reads stopped replicas' folders, logs included, and asks no running cluster.")
  private boolean offline;

  @Option(
      names = "--force",
      description =
          "With --offline: accepts fewer than n-f folders, though acknowledged writes may be missing.")
  private boolean force;

  @Option(
      names = "--abort",
      paramLabel = "OPERATION",
      description =
          "With --offline: fails this operation if it cannot be finished. The error names it.")
  private List<String> aborted = new ArrayList<>();

  @Option(
      names = "--recipient",
      paramLabel = "KEY",
      description = "Encrypts the backup with age to this public key, age1... Repeatable.")
  private List<String> recipients = new ArrayList<>();

  @Option(
      names = "--recipients-file",
      paramLabel = "KEY_FILE",
      description = "Encrypts the backup to the public keys in this file, one a line. Repeatable.")
  private List<Path> recipientFiles = new ArrayList<>();

  @Option(
      names = "--workspace",
      paramLabel = "DIR",
      description =
          "Where the state is kept meanwhile, unencrypted (default: beside FILE, or TMPDIR if FILE is encrypted).")
  private @Nullable Path workspacePlace;

  @Option(
      names = "--verify",
      description = "Checks that FILE is intact, and with --cluster, who has certified it.")
  private boolean verify;

  @Mixin
  private BackupReadOptions reading = new BackupReadOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    ConfigException.require(
        offline || (folders.isEmpty() && !force && aborted.isEmpty()),
        "replicas' folders, --force and --abort are for --offline");
    ConfigException.require(!offline || !verify, "choose one of --offline and --verify");
    ConfigException.require(
        !offline || !folders.isEmpty(),
        "name the replicas' folders: tagma backup --offline FILE FOLDER...");
    ConfigException.require(
        verify || !reading.isAnyGiven(), "--cluster and --identity are for --verify");
    ConfigException.require(
        !verify || (recipients.isEmpty() && recipientFiles.isEmpty()),
        "recipients are for making a backup; --verify decrypts with --identity");
    BackupFile.Header header = verify ? verifyBackup() : writeBackup();
    System.out.println(verify ? describeVerified(header) : describeWritten(header));
    System.out.println("Its state root is " + header.checkpoint().root());
    return 0;
  }

  private BackupFile.Header verifyBackup() throws IOException {
    BackupSource source = reading.source(file);
    BackupFile.Header header = reading.header(source);
    try (ProgressBar bar = new ProgressBar("checking")) {
      BackupWorkspace.verify(source, header, Optional.ofNullable(workspacePlace), bar);
    }
    return header;
  }

  private BackupFile.Header writeBackup() throws IOException, InterruptedException {
    try (BackupWorkspace workspace = BackupWorkspace.forNew(
        file,
        AgeRecipients.read(recipients, recipientFiles),
        Optional.ofNullable(workspacePlace))) {
      if (offline) {
        BackupFile.Header header = OfflineBackup.take(
            replicaFolders(), workspace, Warning::print, force, Set.copyOf(aborted));
        workspace.publish(header, List.of());
        return header;
      }
      try (AdminClient admin = new AdminClient(client.read());
          ProgressBar bar = new ProgressBar("fetching")) {
        BackupFile.Header header = OnlineBackup.take(admin, workspace, bar);
        workspace.publish(
            header, EpochFetcher.certificatesUpTo(header.cluster().epoch(), admin, Warning::print));
        OnlineBackup.end(admin);
        return header;
      }
    }
  }

  private String describeWritten(BackupFile.Header header) {
    return "%s holds %s, %s."
        .formatted(
            file,
            position(header),
            offline ? "from stopped replicas' disks" : "which f+1 replicas have signed");
  }

  /** Says what the checks have proved, and no more. */
  private String describeVerified(BackupFile.Header header) {
    if (reading.cluster().isEmpty()) {
      return "%s is intact, and claims to hold %s.%n%s"
          .formatted(
              file,
              position(header),
              header.certificate().isEmpty()
                  ? "It is an offline backup, which no replica has signed."
                  : "Who made it has not been checked; --cluster CLUSTER_YAML checks that.");
    }
    ClusterConfig cluster = header.cluster();
    return "%s holds %s.%nIt is certified by the cluster in %s: at least %s of its %s replicas have signed it.%nThe admins of that epoch: %s."
        .formatted(
            file,
            position(header),
            reading.cluster().orElseThrow(),
            cluster.f() + 1,
            cluster.size(),
            ClientId.names(cluster.admins()));
  }

  private static String position(BackupFile.Header header) {
    return "slot %s of epoch %s of the cluster %s"
        .formatted(
            header.checkpoint().slot(),
            header.cluster().epoch(),
            TrustedCluster.idOf(header.cluster()));
  }

  /**
   * Returns the folders named on the command line, with each cluster's folder replaced by the
   * replicas' folders inside it.
   */
  private List<Path> replicaFolders() {
    return folders.stream()
        .flatMap(folder -> {
          List<Path> inside = new ClusterFolder(folder)
              .replicas().values().stream().filter(ReplicaFolder::isAt).toList();
          return inside.isEmpty() ? Stream.of(folder) : inside.stream();
        })
        .toList();
  }
}
