package dev.tagma.internal.backup;

import dev.tagma.State;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.RocksStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntConsumer;

/**
 * A temporary store in which one command builds or verifies a backup, and which is deleted on
 * closing. It is created beside the backup file, where there should be room for a whole state. To
 * verify a file in a read-only folder, it is created in the system's temporary folder instead.
 */
public final class BackupWorkspace implements AutoCloseable {
  private final Path file;
  private final Path folder;
  private final RocksStore store;

  private BackupWorkspace(Path file, Path parent) throws IOException {
    this.file = file;
    folder = Files.createTempDirectory(parent, ".tagma-backup-");
    store = new RocksStore(folder.resolve("state"));
  }

  /** Opens a workspace for making a new backup file, which must not exist yet. */
  public static BackupWorkspace forNew(Path file) throws IOException {
    Path parent = file.toAbsolutePath().resolveSibling("");
    ConfigException.require(
        !Files.exists(file),
        file + " already exists, and a backup is never written over; choose another name");
    ConfigException.require(Files.isDirectory(parent), "there is no folder " + parent);
    return new BackupWorkspace(file, parent);
  }

  /**
   * Checks every byte of a backup file by loading it into a temporary store, and returns its
   * header.
   */
  public static BackupFile.Header verify(Path file, IntConsumer progress) throws IOException {
    BackupFile.Header header = BackupFile.header(file);
    Path parent = file.toAbsolutePath().resolveSibling("");
    try (BackupWorkspace workspace = new BackupWorkspace(
        file, Files.isWritable(parent) ? parent : Path.of(System.getProperty("java.io.tmpdir")))) {
      BackupFile.load(file, header, workspace.store, progress);
    }
    return header;
  }

  /**
   * Returns a read-only view of the service's entries, which is valid until this workspace is
   * closed.
   */
  public State serviceState() {
    return new BackupServiceState(store.reader());
  }

  OrderedStore store() {
    return store;
  }

  /**
   * Returns a path for a temporary file or folder inside this workspace. Each use needs a different
   * name.
   */
  Path scratch(String name) {
    return folder.resolve("scratch-" + name);
  }

  /** Writes the store's state to the backup file. The file appears complete or not at all. */
  public void publish(BackupFile.Header header) throws IOException {
    Path temporary = scratch("backup");
    BackupFile.write(temporary, header, store);
    Files.move(temporary, file);
    Folders.sync(folder.resolveSibling(""));
  }

  @Override
  public void close() throws IOException {
    store.close();
    Folders.delete(folder);
  }
}
