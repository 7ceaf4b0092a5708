package dev.tagma.internal.util;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Comparator;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;

/** Work on whole folders. */
public final class Folders {
  private Folders() {}

  /** Returns what a folder holds, sorted by name. */
  public static List<Path> list(Path folder) throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.sorted().toList();
    }
  }

  /** Deletes a folder, if it is there, and all in it, without following links. */
  public static void delete(Path folder) throws IOException {
    for (Path path : Files.exists(folder) ? innermostFirst(folder) : List.<Path>of()) {
      Files.deleteIfExists(path);
    }
  }

  /** Makes a folder and all in it survive a power cut. */
  public static void syncTree(Path folder) throws IOException {
    for (Path path : innermostFirst(folder)) {
      sync(path);
    }
  }

  /** Makes the way to a path survive a power cut, as far up as it can be read. */
  public static void syncAbove(Path path) throws IOException {
    for (Path above = path.toAbsolutePath().getParent();
        above != null && Files.isReadable(above);
        above = above.getParent()) {
      sync(above);
    }
  }

  /** Makes a file's content, or a folder's list of names, survive a power cut. */
  public static void sync(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path, StandardOpenOption.READ)) {
      channel.force(true);
    }
  }

  /**
   * Gives a file new content in one step that survives a power cut, also if others do so meanwhile.
   * It keeps its permissions.
   */
  public static void replace(Path file, byte[] content) throws IOException {
    Path draft = file.resolveSibling("." + file.getFileName() + "." + UUID.randomUUID());
    try {
      Files.write(draft, content, StandardOpenOption.CREATE_NEW);
      if (Files.exists(file)) {
        Files.setPosixFilePermissions(draft, Files.getPosixFilePermissions(file));
      }
      sync(draft);
      move(draft, file);
    } finally {
      Files.deleteIfExists(draft);
    }
  }

  /** Moves a file over any other, or a folder, in one step that survives a power cut. */
  public static void move(Path from, Path to) throws IOException {
    Files.move(from, to, StandardCopyOption.ATOMIC_MOVE);
    sync(to.toAbsolutePath().resolveSibling(""));
  }

  /** Copies a folder and all in it to a path where there is nothing yet. */
  public static void copy(Path from, Path to) throws IOException {
    try (Stream<Path> paths = Files.walk(from)) {
      for (Path path : paths.toList()) {
        Files.copy(path, to.resolve(from.relativize(path)));
      }
    }
  }

  private static List<Path> innermostFirst(Path folder) throws IOException {
    try (Stream<Path> paths = Files.walk(folder)) {
      return paths.sorted(Comparator.reverseOrder()).toList();
    }
  }
}
