package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.Collectors;

/**
 * The contents of a client's folder: {@code client.yaml}, a copy of {@code cluster.yaml}, and the
 * client's keys.
 */
public record ClientFolder(Path path, EpochChain epochs, ClientId id, Duration timeout) {
  public static final int MAX_TIMEOUT_SECONDS = 86_400;

  public static final String FILE = "client.yaml";
  private static final int FORMAT = 1;
  public static final int DEFAULT_TIMEOUT_SECONDS = 15;

  /**
   * How many calls to a trusted counter the default timeout allows for. A client's call may have to
   * wait for its session to open, for a primary to be replaced, and then for its own turn.
   */
  private static final int USIG_CALLS_PER_TIMEOUT = 20;

  public static ClientFolder read(Path path) {
    YamlSection file = settings(path);
    EpochChain epochs = EpochFolder.read(path);
    ClusterConfig cluster = epochs.current();
    ClientId id = file.get("name").as(ClientId::parse);
    if (cluster.keysOf(id) == null) {
      throw file.get("name")
          .error(ClusterFile.NAME + " lists no " + id
              + (cluster.epoch() > 0 ? ", which may have been revoked" : "") + "; it lists "
              + cluster.clientsByName().stream()
                  .map(client -> client.id().name())
                  .limit(20)
                  .collect(Collectors.joining(", ")));
    }
    int seconds = file.find("timeout-seconds")
        .map(setting -> setting.integer(1, MAX_TIMEOUT_SECONDS))
        .orElse(defaultTimeoutSeconds(cluster));
    return new ClientFolder(path, epochs, id, Duration.ofSeconds(seconds));
  }

  /**
   * Returns {@code timeout} unchanged, after checking that it is between 1 ms and 24 hours.
   *
   * @throws IllegalArgumentException if it is out of range
   */
  public static Duration checkTimeout(Duration timeout) {
    Duration max = Duration.ofSeconds(MAX_TIMEOUT_SECONDS);
    if (timeout.compareTo(max) > 0 || timeout.toMillis() < 1) {
      throw new IllegalArgumentException(
          "the timeout must be from 1 ms to " + max.toHours() + " hours");
    }
    return timeout;
  }

  /** Reads only the client's name from a folder, without loading the cluster's configuration. */
  public static ClientId readId(Path path) {
    return settings(path).get("name").as(ClientId::parse);
  }

  private static YamlSection settings(Path path) {
    YamlFile.requireExists(path.resolve(FILE), "a client's", "init", "client");
    return YamlFile.read(path.resolve(FILE), FORMAT, "name", "timeout-seconds");
  }

  public static void writeSettings(Path path, ClientId id) throws IOException {
    Files.writeString(
        path.resolve(FILE), """
        # A Tagma client. Whoever can read keys/ can act as it.
        format: %s

        # Its name in cluster.yaml.
        name: "%s"

        # How long a call waits for its result. The default allows for usig-millis in cluster.yaml.
        # timeout-seconds: %s
        """.formatted(FORMAT, id.name(), DEFAULT_TIMEOUT_SECONDS));
  }

  /**
   * Returns the timeout of a call when the client sets none: 15 s + 20 * {@code usig-millis}. For
   * example, a trusted counter that takes 500 ms gives 25 s.
   */
  public static int defaultTimeoutSeconds(ClusterConfig cluster) {
    return DEFAULT_TIMEOUT_SECONDS + USIG_CALLS_PER_TIMEOUT * cluster.usigMillis() / 1000;
  }

  /** Returns the configuration that the folder held when it was read. */
  public ClusterConfig cluster() {
    return epochs.current();
  }

  /** Returns the keyring that signs as this client in the epoch of {@code cluster}. */
  public Keyring keyring(ClusterConfig cluster) {
    return keys(cluster).keyring(cluster, id);
  }

  /**
   * Returns the client's keys for the epoch of {@code cluster}: the staged keys if that epoch names
   * them, and otherwise the folder's regular keys.
   */
  KeyFolder keys(ClusterConfig cluster) {
    return new KeyFolder(StagingFolder.of(path).attemptOf(cluster, id).orElse(path));
  }
}
