package dev.tagma.internal.cli.host;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.setup.CounterStaging;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.usig.daemon.CounterToken;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * Where a replica's trusted counters are on its host, who runs them, and how they are started. The
 * path of the replica's folder decides that, so nothing that a replica can write does.
 *
 * <p>The counters are numbered from 1. Counter 1 has the base name, and later ones add their
 * number, as in {@code main}, {@code main.2} and {@code main.3}.
 */
sealed interface HostLayout permits SystemdLayout, SingleUserLayout {
  static HostLayout of(Path replicaFolder) throws IOException {
    Path folder = replicaFolder.toAbsolutePath().normalize();
    Path parent = folder.getParent();
    ConfigException.require(parent != null, "a replica needs a folder of its own");
    Path replicas = SystemdLayout.REPLICAS;
    return replicas.equals(parent)
            || (Files.exists(replicas) && replicas.toRealPath().equals(parent))
        ? new SystemdLayout(String.valueOf(folder.getFileName()))
        : new SingleUserLayout(folder);
  }

  /** Returns the absolute path of the replica's folder. */
  Path replicaFolder();

  SystemUser replicaUser() throws IOException;

  SystemUser counterUser() throws IOException;

  /** Throws unless the current user can set up a replica and its counters in this layout. */
  void checkUsable() throws IOException;

  /** Makes the folders that the replica's and the counter's users cannot make themselves. */
  void makeFolders() throws IOException;

  Path counterFolder(int number);

  /** Returns where a counter listens, as an absolute path or from the replica's folder. */
  Path socket(int number);

  /** Sees to it that a counter runs, or else tells the operator how to start it. */
  void start(UsigBackend backend, int number) throws IOException, InterruptedException;

  /** Stops a counter for good, and tells the operator if that has changed anything. */
  void stop(int number) throws IOException, InterruptedException;

  /** Returns the command that starts the replica. */
  String startCommand();

  /**
   * Returns the settings by which the replica reaches a counter. Each counter's token has a file of
   * its own, so staging a counter leaves the token in use alone.
   */
  default UsigSettings settings(UsigBackend backend, int number) {
    return new UsigSettings(
        backend,
        socket(number),
        Path.of(counterFolder(number).getFileName() + "." + CounterToken.FILE));
  }

  /** Returns the numbers of the counters that exist. */
  default List<Integer> numbers() {
    return IntStream.rangeClosed(1, CounterStaging.MAX_NUMBER)
        .filter(number -> Files.exists(counterFolder(number), NOFOLLOW_LINKS))
        .boxed()
        .toList();
  }

  /** Returns the lowest number that neither has a counter's folder nor is excluded. */
  default int freeNumber(IntPredicate isExcluded) {
    List<Integer> taken = numbers();
    return IntStream.rangeClosed(1, CounterStaging.MAX_NUMBER)
        .filter(number -> !taken.contains(number) && !isExcluded.test(number))
        .findFirst()
        .orElseThrow(() -> new ConfigException(
            "there are too many counters like " + counterFolder(1) + "; delete the old ones"));
  }

  static String numbered(String base, int number) {
    return number == 1 ? base : base + "." + number;
  }
}
