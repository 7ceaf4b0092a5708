package dev.tagma.internal.folder;

import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/**
 * A transaction that creates the folders of new replicas, clients or servers. Either all the
 * folders are created and synced, or an exception deletes all of them. Only a crash can leave some
 * behind. It never overwrites an existing folder.
 */
public final class FolderTransaction {
  private final List<Path> memberFolders = new ArrayList<>();

  /** Every path that this transaction syncs if it succeeds, and deletes if it fails. */
  private final List<Path> created = new ArrayList<>();

  /**
   * The parent folders that this transaction has created, the innermost first. A failure deletes
   * them only if they are empty, because another process may be using them too.
   */
  private final Deque<Path> parents = new ArrayDeque<>();

  /** The code that creates and fills the folders. */
  public interface Body<T> {
    T run(FolderTransaction folders) throws IOException;
  }

  private FolderTransaction() {}

  /**
   * Throws {@link ConfigException} if {@code folder} is a file, or holds an entry whose name
   * matches a pattern.
   *
   * @param names a regular expression for the names that must not exist yet
   * @param what what is being created, such as "a store", for the error message
   */
  public static void refuseOccupied(Path folder, String names, String what) throws IOException {
    ConfigException.require(
        !Files.exists(folder) || Files.isDirectory(folder),
        folder + " is a file; choose a folder for " + what);
    for (Path entry : Files.exists(folder) ? Folders.list(folder) : List.<Path>of()) {
      ConfigException.require(
          !String.valueOf(entry.getFileName()).matches(names),
          entry + " already exists, and " + what + " is never written over; choose another folder");
    }
  }

  /**
   * Runs a transaction, and returns its result once everything that it created is synced. If it
   * throws, everything that it created is deleted.
   */
  public static <T> T allOrNothing(Body<T> body) throws IOException {
    FolderTransaction folders = new FolderTransaction();
    try {
      T result = body.run(folders);
      for (Path path : folders.created) {
        if (Files.exists(path)) {
          Folders.syncTree(path);
          Folders.syncAncestors(path);
        }
      }
      return result;
    } catch (IOException | RuntimeException e) {
      for (Path path : folders.created) {
        Folders.delete(path);
      }
      for (Path path : folders.parents) {
        if (Folders.list(path).isEmpty()) {
          Files.delete(path);
        }
      }
      throw e;
    }
  }

  /**
   * Creates a member's empty folder, and any missing parent folders. The member's folder must not
   * exist yet.
   */
  public Path createMemberFolder(Path member) throws IOException {
    ConfigException.require(
        !Files.exists(member),
        member + " already exists, and keys are never written over; choose another folder");
    createParents(member);
    created.add(Files.createDirectory(member));
    memberFolders.add(member);
    return member;
  }

  /** Creates the missing parent folders of a path. */
  public void createParents(Path path) throws IOException {
    Path parent = path.toAbsolutePath().resolveSibling("");
    if (!Files.exists(parent)) {
      createParents(parent);
      parents.addFirst(Files.createDirectories(parent));
    }
  }

  /**
   * Adds a file or folder that the caller creates to this transaction, so that it is synced or
   * deleted with the rest.
   */
  public Path track(Path path) {
    created.add(path);
    return path;
  }

  public List<Path> memberFolders() {
    return List.copyOf(memberFolders);
  }
}
