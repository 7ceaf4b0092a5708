package dev.tagma.internal.util;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Comparator;
import java.util.List;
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

  /** Deletes a folder and all in it, without following links. */
  public static void delete(Path folder) throws IOException {
    for (Path path : innermostFirst(folder)) {
      Files.deleteIfExists(path);
    }
  }

  /** Makes a folder and all in it survive a power cut. */
  public static void syncTree(Path folder) throws IOException {
    for (Path path : innermostFirst(folder)) {
      sync(path);
    }
  }

  /** Makes a file's content, or a folder's list of names, survive a power cut. */
  public static void sync(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path, StandardOpenOption.READ)) {
      channel.force(true);
    }
  }

  private static List<Path> innermostFirst(Path folder) throws IOException {
    try (Stream<Path> paths = Files.walk(folder)) {
      return paths.sorted(Comparator.reverseOrder()).toList();
    }
  }
}
