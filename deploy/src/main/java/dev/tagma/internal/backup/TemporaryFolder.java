package dev.tagma.internal.backup;

import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.text.Text;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.UserPrincipal;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.LoggerFactory;

/**
 * A temporary folder that only its owner can open. It is deleted on closing, and when a signal such
 * as Ctrl-C ends the process. If the process is killed outright, the folder is deleted when the
 * same user next makes a temporary folder beside it.
 */
public final class TemporaryFolder implements Closeable {
  private static final String PREFIX = ".tagma-backup-";
  private static final int DELETE_ATTEMPTS = 10;

  private final Path path;
  /** Shows other commands that the folder is in use. */
  private final DataLock lock;

  private final Thread shutdownHook = new Thread(this::deleteAtShutdown);

  public TemporaryFolder(Path parent) throws IOException {
    // The JDK gives a temporary folder the mode 700.
    path = Files.createTempDirectory(parent, PREFIX);
    try {
      lock = DataLock.acquire(path, "command");
      Runtime.getRuntime().addShutdownHook(shutdownHook);
    } catch (IOException | RuntimeException e) {
      Folders.delete(path);
      throw e;
    }
    deleteAbandonedIn(parent);
  }

  public Path resolve(String name) {
    return path.resolve(name);
  }

  @Override
  public void close() throws IOException {
    try (lock) {
      delete();
      Runtime.getRuntime().removeShutdownHook(shutdownHook);
    } catch (IllegalStateException shuttingDown) {
      // Wait for the process to end, and do not report the errors that the deletion has caused.
      while (true) {
        LockSupport.park();
      }
    }
  }

  private void deleteAtShutdown() {
    try {
      delete();
    } catch (IOException | UncheckedIOException e) {
      LoggerFactory.getLogger(TemporaryFolder.class)
          .warn("{} could not be deleted, and may hold the state: {}", path, Text.reason(e));
    }
  }

  /**
   * Deletes the folder, even while other threads write into it. It is renamed first, so that they
   * can make no more files there. Only a call that they had begun by then can force a retry.
   */
  private synchronized void delete() throws IOException {
    if (!Files.exists(path)) {
      return;
    }
    Path renamed = renameForDeletion();
    for (int attempt = 1; ; attempt++) {
      try {
        Folders.delete(renamed);
        return;
      } catch (DirectoryNotEmptyException | NoSuchFileException | UncheckedIOException e) {
        if (attempt == DELETE_ATTEMPTS) {
          throw e;
        }
      }
    }
  }

  /** Returns the folder's new path, or its old one if a full disk has no room for the new name. */
  private Path renameForDeletion() {
    try {
      return Files.move(path, path.resolveSibling(path.getFileName() + "-deleted"));
    } catch (IOException e) {
      return path;
    }
  }

  /** Deletes this user's temporary folders whose processes have died. */
  private void deleteAbandonedIn(Path parent) {
    try (DirectoryStream<Path> siblings = Files.newDirectoryStream(parent, PREFIX + "*")) {
      UserPrincipal owner = Files.getOwner(path);
      for (Path sibling : siblings) {
        deleteIfAbandoned(sibling, owner);
      }
    } catch (IOException e) {
      // The parent is a folder that this user can write to, but cannot list.
    }
  }

  private static void deleteIfAbandoned(Path folder, UserPrincipal owner) {
    try {
      // A folder whose lock file names no process yet is still being created.
      if (Files.isDirectory(folder, LinkOption.NOFOLLOW_LINKS)
          && Files.getOwner(folder, LinkOption.NOFOLLOW_LINKS).equals(owner)
          && DataLock.holder(folder).isPresent()
          && !DataLock.isHeld(folder)) {
        Folders.delete(folder);
      }
    } catch (IOException | UncheckedIOException e) {
      // Another command is deleting the same folder.
    }
  }
}
