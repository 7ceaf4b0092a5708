package dev.tagma.internal.cli;

import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.backup.BackupFile;
import dev.tagma.internal.backup.OfflineBackup;
import dev.tagma.internal.backup.OnlineBackup;
import dev.tagma.internal.backup.Workspace;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.yaml.ConfigException;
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

@Command(
    name = "backup",
    description = "Copies a cluster's state into a file, or checks such a file.")
final class BackupCommand implements Callable<Integer> {
  @Parameters(index = "0", paramLabel = "FILE", description = "The backup.")
  private Path file = Path.of("");

  @Parameters(
      index = "1..*",
      paramLabel = "FOLDER",
      description =
          "With --offline: the folders of at least n-f replicas, or of a cluster that holds them.")
  private List<Path> folders = new ArrayList<>();

  @Mixin
  private ClientOption client = new ClientOption();

  @Option(
      names = "--offline",
      description = "Reads stopped replicas' folders, logs included, and asks no running cluster.")
  private boolean offline;

  @Option(
      names = "--force",
      description =
          "With --offline: accepts fewer than n-f, though acknowledged writes may be missing.")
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
      header = verify ? Workspace.verify(file, bar) : take(bar);
    }
    System.out.printf(
        "%s holds slot %s of epoch %s, %s.%nIts state root is %s%n",
        file,
        header.checkpoint().slot(),
        header.cluster().epoch(),
        header.certificate().isEmpty()
            ? "from stopped replicas' disks"
            : "which f+1 replicas have certified",
        header.checkpoint().root());
    return 0;
  }

  private BackupFile.Header take(ProgressBar bar) throws IOException, InterruptedException {
    try (Workspace space = Workspace.forNew(file)) {
      BackupFile.Header header;
      if (offline) {
        header = OfflineBackup.take(replicas(), space, Main::warn, force, Set.copyOf(aborted));
      } else {
        try (Admin admin = new Admin(client.read())) {
          header = OnlineBackup.take(admin, space, bar);
        }
      }
      space.publish(header);
      return header;
    }
  }

  private List<Path> replicas() {
    return folders.stream()
        .flatMap(folder -> {
          List<Path> inside = new ClusterFolder(folder)
              .replicas().values().stream().filter(ReplicaFolder::isAt).toList();
          return inside.isEmpty() ? Stream.of(folder) : inside.stream();
        })
        .toList();
  }
}
