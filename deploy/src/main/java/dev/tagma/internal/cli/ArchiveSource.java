package dev.tagma.internal.cli;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.archive.owner.Scratch;
import dev.tagma.internal.archive.tree.LocalNode;
import dev.tagma.internal.archive.tree.SourceName;
import dev.tagma.internal.backup.BackupFile;
import dev.tagma.internal.backup.OnlineBackup;
import dev.tagma.internal.backup.Workspace;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.fs.StateNode;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** What a snapshot is to be of. */
final class ArchiveSource {
  private static final String BACKUP_FILE = "cluster.bak";

  @Parameters(paramLabel = "PATH", arity = "0..1", description = "A folder, or one file.")
  private @Nullable Path path;

  @Option(
      names = "--cluster",
      paramLabel = "DIR/admin",
      description = "A running cluster's backup, as the file " + BACKUP_FILE + ".")
  private @Nullable Path cluster;

  @Option(
      names = "--file-system",
      paramLabel = "DIR/admin",
      description = "The files of a running replicated file system, as of one moment.")
  private @Nullable Path fileSystem;

  /** Is lent a tree. */
  interface Use<T> {
    T of(FileNode root) throws IOException;
  }

  void check() {
    ConfigException.require(
        Stream.of(path, cluster, fileSystem).filter(Objects::nonNull).count() == 1,
        "name one of PATH, --cluster and --file-system");
  }

  /** Returns the name under which its snapshots are listed, also if it cannot be reached now. */
  String name() throws IOException {
    if (path != null) {
      return SourceName.of(path);
    }
    return (fileSystem == null ? "cluster " : "file system ")
        + HexFormat.of().formatHex(admin().cluster().id().toByteArray());
  }

  private ClientFolder admin() {
    return ClientFolder.read(requireNonNull(cluster == null ? fileSystem : cluster));
  }

  /** Lends the tree. A cluster's state is fetched into a scratch folder first. */
  <T> T lend(Scratch scratch, Path ownersFolder, Use<T> use)
      throws IOException, InterruptedException {
    if (path != null) {
      // Its files come and go while the snapshot is taken.
      FileNode root = LocalNode.root(path, Scratch.parentIn(ownersFolder.toRealPath())::equals);
      return use.of(root);
    }
    ClientFolder folder = admin();
    String service = folder.cluster().service().name();
    ConfigException.require(
        fileSystem == null || service.equals("fs"),
        "--file-system needs the file system, and this cluster runs '" + service
            + "'; use --cluster");

    Path file = Files.createDirectory(scratch.newPath(), KeyFolder.OWNER_ONLY).resolve(BACKUP_FILE);
    try (Workspace space = Workspace.forNew(file)) {
      BackupFile.Header header;
      try (Admin admin = new Admin(folder);
          ProgressBar bar = new ProgressBar("fetching")) {
        header = OnlineBackup.take(admin, space, bar);
      }
      if (fileSystem != null) {
        return use.of(StateNode.root(space.serviceState()));
      }
      space.publish(header);
    }
    return use.of(LocalNode.root(file, unused -> false));
  }
}
