package dev.tagma.internal.backup;

import dev.tagma.State;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.rocks.RocksStore;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.IntConsumer;

/**
 * A temporary store in which one command builds or verifies a backup. It holds the state
 * unencrypted, in a {@link TemporaryFolder}.
 *
 * <p>By default it is beside the backup file, where there should be room for a whole state. It is
 * in the system's temporary folder instead if the file's folder is read-only, or if the file is
 * encrypted, since such a file is often kept on storage that must never see the plaintext.
 */
public final class BackupWorkspace implements AutoCloseable {
  private final Path file;
  private final AgeRecipients recipients;
  private final TemporaryFolder folder;
  private final RocksStore store;

  private BackupWorkspace(Path file, AgeRecipients recipients, Path parent) throws IOException {
    ConfigException.require(
        Files.isDirectory(parent) && Files.isWritable(parent),
        parent + " is not a folder that can be written to; name one with --workspace");
    this.file = file;
    this.recipients = recipients;
    folder = new TemporaryFolder(parent);
    try {
      store = new RocksStore(folder.resolve("state"));
    } catch (RuntimeException | LinkageError e) {
      folder.close();
      throw e;
    }
  }

  /** Opens a workspace for making a new backup file, unencrypted, which must not exist yet. */
  public static BackupWorkspace forNew(Path file) throws IOException {
    return forNew(file, AgeRecipients.NONE, Optional.empty());
  }

  /**
   * Opens a workspace for making a new backup file, which must not exist yet.
   *
   * @param place the folder to make the workspace in, or empty for the default
   */
  public static BackupWorkspace forNew(Path file, AgeRecipients recipients, Optional<Path> place)
      throws IOException {
    Path parent = parentOf(file);
    ConfigException.require(
        !Files.exists(file, LinkOption.NOFOLLOW_LINKS),
        file + " already exists, and a backup is never written over; choose another name");
    ConfigException.require(Files.isDirectory(parent), "there is no folder " + parent);
    // Fail now if the file could not be written, and not after a fetch that has used an approval.
    // This also deletes what a killed command has left there.
    new TemporaryFolder(parent).close();
    return new BackupWorkspace(
        file, recipients, place.orElseGet(() -> defaultPlace(file, !recipients.isEmpty())));
  }

  /**
   * Checks every entry of a backup file against a header, by loading the file into a workspace.
   *
   * @param place the folder to make the workspace in, or empty for the default
   */
  public static void verify(
      BackupSource source, BackupFile.Header header, Optional<Path> place, IntConsumer progress)
      throws IOException {
    Path parent = place.orElse(defaultPlace(source.file(), source.isEncrypted()));
    try (BackupWorkspace workspace =
        new BackupWorkspace(source.file(), AgeRecipients.NONE, parent)) {
      BackupFile.load(source, header, workspace.store, progress);
    }
  }

  private static Path defaultPlace(Path file, boolean isEncrypted) {
    if (!isEncrypted && Files.isWritable(parentOf(file))) {
      return parentOf(file);
    }
    // The JVM itself ignores TMPDIR.
    String chosen = System.getenv("TMPDIR");
    return Path.of(
        chosen == null || chosen.isEmpty() ? System.getProperty("java.io.tmpdir") : chosen);
  }

  private static Path parentOf(Path file) {
    return file.toAbsolutePath().resolveSibling("");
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

  /**
   * Writes the store's state to the backup file. The file appears complete or not at all.
   *
   * @param epochs the epoch certificates that lead to the header's epoch, the oldest first
   */
  public void publish(BackupFile.Header header, List<EpochCertificate> epochs) throws IOException {
    try (TemporaryFolder beside = new TemporaryFolder(parentOf(file))) {
      Path temporary = beside.resolve("backup");
      BackupFile.write(temporary, header, epochs, store, recipients);
      Files.move(temporary, file);
    }
    Folders.sync(parentOf(file));
  }

  @Override
  public void close() throws IOException {
    try (folder) {
      store.close();
    }
  }
}
