package dev.tagma.internal.crypto;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;

/**
 * The folder {@code next/} of a member, which holds what it is to use once an epoch names that.
 * Each attempt at a change has a numbered folder there: one whose outcome is unknown may yet take
 * effect, so a later one must not write over its keys.
 */
public record NextFolder(Path path) {
  private static final int MAX_NUMBER = 999_999_999;

  public static NextFolder of(Path memberFolder) {
    return new NextFolder(memberFolder.resolve("next"));
  }

  /** Returns what it holds. */
  public List<Path> entries() {
    try {
      return Files.isDirectory(path) ? Folders.list(path) : List.of();
    } catch (IOException e) {
      throw ConfigException.unreadable(path, e);
    }
  }

  /** Returns the numbered folders, the oldest first. */
  public List<Path> attempts() {
    return entries().stream()
        .filter(entry -> String.valueOf(entry.getFileName()).matches("[0-9]{1,9}"))
        .sorted(Comparator.comparingInt(NextFolder::number))
        .toList();
  }

  public Path newAttempt() throws IOException {
    int last = attempts().stream().mapToInt(NextFolder::number).max().orElse(0);
    ConfigException.require(
        last < MAX_NUMBER, path + " has no number left for an attempt; delete its highest");
    return Files.createDirectory(Files.createDirectories(path).resolve(Integer.toString(last + 1)));
  }

  /** Returns the keys in it, the oldest first. */
  public List<KeyFolder> keys() {
    return attempts().stream()
        .map(KeyFolder::new)
        .filter(KeyFolder::hasWholeSigningKey)
        .toList();
  }

  /** Returns the attempt whose keys a cluster pins for a principal. */
  public Optional<Path> attemptOf(Cluster cluster, Principal self) {
    return attempts().stream()
        .filter(each ->
            new KeyFolder(each).hasWholeSigningKey() && new KeyFolder(each).areOf(cluster, self))
        .findFirst();
  }

  /** Deletes an attempt that has taken effect, and those before it, which no longer can. */
  public void dropUpTo(Path attempt) throws IOException {
    for (Path each : attempts()) {
      if (number(each) <= number(attempt)) {
        Folders.delete(each);
      }
    }
  }

  private static int number(Path attempt) {
    return Integer.parseInt(String.valueOf(attempt.getFileName()));
  }
}
