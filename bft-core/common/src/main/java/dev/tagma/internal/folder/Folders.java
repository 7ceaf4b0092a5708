package dev.tagma.internal.folder;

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

/** Helpers that list, copy, delete and sync files and folders. */
public final class Folders {
  private Folders() {}

  /** Returns the entries of a folder, sorted by name. */
  public static List<Path> list(Path folder) throws IOException {
    try (Stream<Path> entries = Files.list(folder)) {
      return entries.sorted().toList();
    }
  }

  /**
   * Deletes a folder and everything in it, without following links. Does nothing if the folder does
   * not exist.
   */
  public static void delete(Path folder) throws IOException {
    for (Path path : Files.exists(folder) ? innermostFirst(folder) : List.<Path>of()) {
      Files.deleteIfExists(path);
    }
  }

  /** Syncs a folder and everything in it, so that all of it survives a power cut. */
  public static void syncTree(Path folder) throws IOException {
    for (Path path : innermostFirst(folder)) {
      sync(path);
    }
  }

  /**
   * Syncs the folders above a path, so that the path can still be found after a power cut. It stops
   * at the first folder that this process cannot read.
   */
  public static void syncAncestors(Path path) throws IOException {
    for (Path above = path.toAbsolutePath().getParent();
        above != null && Files.isReadable(above);
        above = above.getParent()) {
      sync(above);
    }
  }

  /** Syncs a file's content, or a folder's list of names, so that it survives a power cut. */
  public static void sync(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path, StandardOpenOption.READ)) {
      channel.force(true);
    }
  }

  /**
   * Replaces a file's content atomically and durably, and keeps the file's permissions. It is safe
   * even if other processes replace the same file at the same time.
   */
  public static void replace(Path file, byte[] content) throws IOException {
    Path temporary = file.resolveSibling("." + file.getFileName() + "." + UUID.randomUUID());
    try {
      Files.write(temporary, content, StandardOpenOption.CREATE_NEW);
      if (Files.exists(file)) {
        Files.setPosixFilePermissions(temporary, Files.getPosixFilePermissions(file));
      }
      sync(temporary);
      move(temporary, file);
    } finally {
      Files.deleteIfExists(temporary);
    }
  }

  /** Moves a file or a folder atomically and durably. A file replaces any file at the target. */
  public static void move(Path from, Path to) throws IOException {
    Files.move(from, to, StandardCopyOption.ATOMIC_MOVE);
    sync(to.toAbsolutePath().resolveSibling(""));
  }

  /** Copies a folder and everything in it to a path that does not exist yet. */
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
