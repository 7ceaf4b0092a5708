package dev.tagma.internal.backup;

import dev.tagma.State;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntConsumer;

/**
 * A store that lasts as long as one command. It lies beside a backup's file, where there is room
 * for a state.
 */
public final class Workspace implements AutoCloseable {
  private final Path file;
  private final Path folder;
  private final RocksStore store;

  private Workspace(Path file, Path parent) throws IOException {
    this.file = file;
    folder = Files.createTempDirectory(parent, ".tagma-backup-");
    store = new RocksStore(folder.resolve("state"));
  }

  /** Opens one in which a new backup is to be made. */
  public static Workspace forNew(Path file) throws IOException {
    Path parent = file.toAbsolutePath().resolveSibling("");
    ConfigException.require(
        !Files.exists(file),
        file + " already exists, and a backup is never written over; choose another name");
    ConfigException.require(Files.isDirectory(parent), "there is no folder " + parent);
    return new Workspace(file, parent);
  }

  /** Checks every byte of a backup, and returns what it is of. */
  public static BackupFile.Header verify(Path file, IntConsumer progress) throws IOException {
    BackupFile.Header header = BackupFile.header(file);
    Path parent = file.toAbsolutePath().resolveSibling("");
    try (Workspace space = new Workspace(
        file, Files.isWritable(parent) ? parent : Path.of(System.getProperty("java.io.tmpdir")))) {
      BackupFile.load(file, header, space.store, progress);
    }
    return header;
  }

  /** Returns the service's part of the store, which serves until this is closed. */
  public State serviceState() {
    return new ServiceState(store.reader());
  }

  Store store() {
    return store;
  }

  /** Returns a path in it that is still free. */
  Path scratch(String name) {
    return folder.resolve("scratch-" + name);
  }

  /** Writes the store's state. The file appears whole or not at all. */
  public void publish(BackupFile.Header header) throws IOException {
    Path draft = scratch("backup");
    BackupFile.write(draft, header, store);
    Files.move(draft, file);
    Folders.sync(folder.resolveSibling(""));
  }

  @Override
  public void close() throws IOException {
    store.close();
    Folders.delete(folder);
  }
}
