package dev.tagma.internal.yaml;

import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Makes members' folders: all of them, durably, or none. It never writes over any. */
public final class NewFolders {
  private final List<Path> created = new ArrayList<>();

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
      for (Path path : folders.created) {
        Folders.syncTree(path);
        Folders.syncAbove(path);
      }
      return result;
    } catch (IOException | RuntimeException e) {
      for (Path path : folders.created) {
        Folders.delete(path);
      }
      throw e;
    }
  }

  /** Makes an empty folder. */
  public Path claim(Path member) throws IOException {
    ConfigException.require(
        !Files.exists(member),
        member + " already exists, and keys are never written over; choose another folder");
    Files.createDirectories(member.toAbsolutePath().resolveSibling(""));
    created.add(Files.createDirectory(member));
    return member;
  }

  public List<Path> created() {
    return List.copyOf(created);
  }
}
