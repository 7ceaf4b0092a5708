package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.Collectors;

/** A client's folder: {@code client.yaml}, a copy of {@code cluster.yaml}, and its keys. */
public record ClientFolder(Path path, Epochs epochs, ClientId id, Duration timeout) {
  public static final int MAX_TIMEOUT_SECONDS = 86_400;

  public static final String FILE = "client.yaml";
  private static final int FORMAT = 1;
  public static final int DEFAULT_TIMEOUT_SECONDS = 15;

  /**
   * A call may wait for its session to open, for a primary to be replaced, and then for its turn.
   */
  private static final int UIS_IN_A_TIMEOUT = 20;

  public static ClientFolder read(Path path) {
    Section file = settings(path);
    Epochs epochs = EpochFolder.read(path);
    Cluster cluster = epochs.current();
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

  /** Returns a timeout that a program has chosen, if it is within the limits. */
  public static Duration checkTimeout(Duration timeout) {
    Duration max = Duration.ofSeconds(MAX_TIMEOUT_SECONDS);
    if (timeout.compareTo(max) > 0 || timeout.toMillis() < 1) {
      throw new IllegalArgumentException(
          "the timeout must be from 1 ms to " + max.toHours() + " hours");
    }
    return timeout;
  }

  /** Reads no more of a folder than its client's name. */
  public static ClientId readId(Path path) {
    return settings(path).get("name").as(ClientId::parse);
  }

  private static Section settings(Path path) {
    YamlFile.requireIn(path.resolve(FILE), "a client's", "init", "client");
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

  /** Returns how long a call waits for its result, unless its client says otherwise. */
  public static int defaultTimeoutSeconds(Cluster cluster) {
    return DEFAULT_TIMEOUT_SECONDS + UIS_IN_A_TIMEOUT * cluster.usigMillis() / 1000;
  }

  /** Returns the configuration that the folder held when it was read. */
  public Cluster cluster() {
    return epochs.current();
  }

  /** Returns what signs as this client in an epoch. */
  public Keyring keyring(Cluster cluster) {
    return keys(cluster).keyring(cluster, id);
  }

  /** Returns its keys for an epoch: those that were waiting for it, or else the usual ones. */
  KeyFolder keys(Cluster cluster) {
    return new KeyFolder(NextFolder.of(path).attemptOf(cluster, id).orElse(path));
  }
}
