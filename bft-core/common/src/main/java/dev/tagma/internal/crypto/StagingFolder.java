package dev.tagma.internal.crypto;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;

/**
 * The folder {@code next/} of a replica or client, which holds the keys and other files that it
 * will use once an epoch names them.
 *
 * <p>Each attempt at a change gets its own numbered subfolder. An attempt whose outcome is unknown
 * may still take effect, so a later attempt must not overwrite its keys.
 */
public record StagingFolder(Path path) {
  private static final int MAX_NUMBER = 999_999_999;

  public static StagingFolder of(Path memberFolder) {
    return new StagingFolder(memberFolder.resolve("next"));
  }

  /** Returns everything in this folder, or nothing if the folder does not exist. */
  public List<Path> entries() {
    try {
      return Files.isDirectory(path) ? Folders.list(path) : List.of();
    } catch (IOException e) {
      throw ConfigException.unreadable(path, e);
    }
  }

  /** Returns the numbered subfolders of the attempts, the oldest first. */
  public List<Path> attempts() {
    return entries().stream()
        .filter(entry -> String.valueOf(entry.getFileName()).matches("[0-9]{1,9}"))
        .sorted(Comparator.comparingInt(StagingFolder::number))
        .toList();
  }

  public Path newAttempt() throws IOException {
    int last = attempts().stream().mapToInt(StagingFolder::number).max().orElse(0);
    ConfigException.require(
        last < MAX_NUMBER,
        path + " has no number left for a new attempt; delete its highest-numbered folder");
    return Files.createDirectory(Files.createDirectories(path).resolve(Integer.toString(last + 1)));
  }

  /** Returns the key folders of the attempts that have an intact signing key, the oldest first. */
  public List<KeyFolder> keys() {
    return attempts().stream()
        .map(KeyFolder::new)
        .filter(KeyFolder::hasIntactSigningKey)
        .toList();
  }

  /**
   * Returns the subfolder of the attempt whose keys a configuration pins for a principal, if there
   * is such an attempt.
   */
  public Optional<Path> attemptOf(ClusterConfig cluster, Principal self) {
    return attempts().stream()
        .filter(each -> new KeyFolder(each).hasIntactSigningKey()
            && new KeyFolder(each).belongsTo(cluster, self))
        .findFirst();
  }

  /**
   * Durably deletes an attempt that has taken effect, and those earlier attempts that it makes
   * obsolete.
   */
  public void deleteUpTo(Path attempt, Predicate<Path> isObsolete) throws IOException {
    for (Path each : attempts()) {
      if (each.equals(attempt) || (number(each) < number(attempt) && isObsolete.test(each))) {
        Folders.delete(each);
      }
    }
    Folders.sync(path);
  }

  private static int number(Path attempt) {
    return Integer.parseInt(String.valueOf(attempt.getFileName()));
  }
}
