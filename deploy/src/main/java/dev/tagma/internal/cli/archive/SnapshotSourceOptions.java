package dev.tagma.internal.cli.archive;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ApprovalPendingException;
import dev.tagma.internal.admin.EpochFetcher;
import dev.tagma.internal.archive.owner.ScratchSpace;
import dev.tagma.internal.archive.tree.LocalFileNode;
import dev.tagma.internal.archive.tree.SourceName;
import dev.tagma.internal.backup.BackupFile;
import dev.tagma.internal.backup.BackupWorkspace;
import dev.tagma.internal.backup.OnlineBackup;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.files.FileNode;
import dev.tagma.internal.fs.StateFileNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The options that choose what an archive snapshot copies: a local path, a backup of a running
 * cluster, or the files of a running replicated file system.
 */
final class SnapshotSourceOptions {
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

  /** An action on the source's tree of files. The tree is valid only until the action returns. */
  interface TreeAction<T> {
    T apply(FileNode root) throws IOException;
  }

  void check() {
    ConfigException.require(
        Stream.of(path, cluster, fileSystem).filter(Objects::nonNull).count() == 1,
        "name one of PATH, --cluster and --file-system");
  }

  /**
   * Returns the name under which the source's snapshots are listed. It works even if the source
   * cannot be reached now.
   */
  String name() throws IOException {
    if (path != null) {
      return SourceName.of(path);
    }
    return (fileSystem == null ? "cluster " : "file system ")
        + HexFormat.of().formatHex(adminFolder().cluster().id().toByteArray());
  }

  private ClientFolder adminFolder() {
    return ClientFolder.read(requireNonNull(cluster == null ? fileSystem : cluster));
  }

  /**
   * Runs an action on the source's tree of files, and returns its result. If the source is a
   * cluster, its state is first fetched into the scratch folder.
   */
  <T> T withTree(ScratchSpace scratch, Path ownersFolder, TreeAction<T> action)
      throws IOException, InterruptedException {
    if (path != null) {
      // Leave out the owner's scratch folders, whose files come and go during the snapshot.
      FileNode root =
          LocalFileNode.root(path, ScratchSpace.parentIn(ownersFolder.toRealPath())::equals);
      return action.apply(root);
    }
    ClientFolder folder = adminFolder();
    String service = folder.cluster().service().name();
    ConfigException.require(
        fileSystem == null || service.equals("fs"),
        "--file-system needs the file system, and this cluster runs '" + service
            + "'; use --cluster");

    Path file = Files.createDirectory(scratch.newPath(), KeyFolder.OWNER_ONLY).resolve(BACKUP_FILE);
    try (AdminClient admin = new AdminClient(folder)) {
      T result = withClusterTree(admin, file, action);
      OnlineBackup.end(admin);
      return result;
    } catch (ApprovalPendingException pending) {
      // This command's status 3 says that a snapshot was taken, so this must be a failure.
      throw new FatalException(
          "no snapshot was taken. For regular ones, use a client with the role backup. "
              + pending.getMessage());
    }
  }

  private <T> T withClusterTree(AdminClient admin, Path file, TreeAction<T> action)
      throws IOException, InterruptedException {
    try (BackupWorkspace workspace = BackupWorkspace.forNew(file)) {
      BackupFile.Header header;
      try (ProgressBar bar = new ProgressBar("fetching")) {
        header = OnlineBackup.take(admin, workspace, bar);
      }
      if (fileSystem != null) {
        return action.apply(StateFileNode.root(workspace.serviceState()));
      }
      workspace.publish(
          header, EpochFetcher.certificatesUpTo(header.cluster().epoch(), admin, Warning::print));
    }
    return action.apply(LocalFileNode.root(file, unused -> false));
  }
}
