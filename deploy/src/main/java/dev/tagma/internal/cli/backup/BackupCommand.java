package dev.tagma.internal.cli.backup;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.backup.BackupFile;
import dev.tagma.internal.backup.BackupWorkspace;
import dev.tagma.internal.backup.OfflineBackup;
import dev.tagma.internal.backup.OnlineBackup;
import dev.tagma.internal.cli.option.ClientFolderOption;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.folder.ReplicaFolder;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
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
      names = "--verify",
      description = "Checks FILE against its state root and certificate, and writes nothing.")
  private boolean verify;

  @Override
  public Integer call() throws IOException, InterruptedException {
    ConfigException.require(
        offline || (folders.isEmpty() && !force && aborted.isEmpty()),
        "replicas' folders, --force and --abort are for --offline");
    ConfigException.require(!offline || !verify, "choose one of --offline and --verify");
    ConfigException.require(
        !offline || !folders.isEmpty(),
        "name the replicas' folders: tagma backup --offline FILE FOLDER...");
    BackupFile.Header header;
    try (ProgressBar bar = new ProgressBar(verify ? "checking" : "fetching")) {
      header = verify ? BackupWorkspace.verify(file, bar) : writeBackup(bar);
    }
    System.out.printf(
        "%s holds slot %s of epoch %s, %s.%nIts state root is %s%n",
        file,
        header.checkpoint().slot(),
        header.cluster().epoch(),
        header.certificate().isEmpty()
            ? "from stopped replicas' disks"
            : "which f+1 replicas have signed",
        header.checkpoint().root());
    return 0;
  }

  private BackupFile.Header writeBackup(ProgressBar bar) throws IOException, InterruptedException {
    try (BackupWorkspace workspace = BackupWorkspace.forNew(file)) {
      BackupFile.Header header;
      if (offline) {
        header = OfflineBackup.take(
            replicaFolders(), workspace, Warning::print, force, Set.copyOf(aborted));
      } else {
        try (AdminClient admin = new AdminClient(client.read())) {
          header = OnlineBackup.take(admin, workspace, bar);
          workspace.publish(header);
          OnlineBackup.end(admin);
          return header;
        }
      }
      workspace.publish(header);
      return header;
    }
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
