package dev.tagma.internal.yaml;

import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** Makes members' folders: all of them, durably, or none. It never writes over any. */
public final class NewFolders {
  private final List<Path> claimed = new ArrayList<>();

  private final List<Path> made = new ArrayList<>();

  /** The innermost first. Another process may be using one too. */
  private final Deque<Path> parents = new ArrayDeque<>();

  /** What fills them. */
  public interface Step<T> {
    T run(NewFolders folders) throws IOException;
  }

  private NewFolders() {}

  /** Refuses a folder that holds a name which matches a pattern, such as part of "a store". */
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

  public static <T> T allOrNothing(Step<T> step) throws IOException {
    NewFolders folders = new NewFolders();
    try {
      T result = step.run(folders);
      for (Path path : folders.made) {
        if (Files.exists(path)) {
          Folders.syncTree(path);
          Folders.syncAbove(path);
        }
      }
      return result;
    } catch (IOException | RuntimeException e) {
      for (Path path : folders.made) {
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

  /** Makes a member's empty folder. */
  public Path claim(Path member) throws IOException {
    ConfigException.require(
        !Files.exists(member),
        member + " already exists, and keys are never written over; choose another folder");
    makeWayTo(member);
    made.add(Files.createDirectory(member));
    claimed.add(member);
    return member;
  }

  /** Makes the folders above a path. */
  public void makeWayTo(Path path) throws IOException {
    Path parent = path.toAbsolutePath().resolveSibling("");
    if (!Files.exists(parent)) {
      makeWayTo(parent);
      parents.addFirst(Files.createDirectories(parent));
    }
  }

  /** Takes something else that has just been made, to share the fate of the rest. */
  public Path adopt(Path path) {
    made.add(path);
    return path;
  }

  public List<Path> claimed() {
    return List.copyOf(claimed);
  }
}
