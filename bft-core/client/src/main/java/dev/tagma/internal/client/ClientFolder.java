package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.stream.Collectors;

/** A client's folder: {@code client.yaml}, a copy of {@code cluster.yaml}, and its keys. */
public record ClientFolder(Path path, Cluster cluster, ClientId id, Duration timeout) {
  public static final int MAX_TIMEOUT_SECONDS = 86_400;

  private static final String FILE = "client.yaml";
  private static final int FORMAT = 1;
  private static final int DEFAULT_TIMEOUT_SECONDS = 15;

  /**
   * A call may wait for its session to open, for a primary to be replaced, and then for its turn.
   */
  private static final int UIS_IN_A_TIMEOUT = 20;

  public static ClientFolder read(Path path) {
    if (!Files.exists(path.resolve(FILE))) {
      throw new ConfigException(
          "%s is not a client's folder: it has no %s. 'tagma init DIR' makes one as DIR/client"
              .formatted(path, FILE));
    }
    Section file = YamlFile.read(path.resolve(FILE), FORMAT, "name", "timeout-seconds");
    Cluster cluster = ClusterFile.read(path);
    ClientId id = file.get("name").as(ClientId::parse);
    if (cluster.keysOf(id) == null) {
      throw file.get("name")
          .error(ClusterFile.NAME + " lists no " + id + "; it lists "
              + cluster.clientsByName().stream()
                  .map(client -> client.id().name())
                  .collect(Collectors.joining(", ")));
    }
    int seconds = file.find("timeout-seconds")
        .map(setting -> setting.integer(1, MAX_TIMEOUT_SECONDS))
        .orElse(defaultTimeoutSeconds(cluster));
    return new ClientFolder(path, cluster, id, Duration.ofSeconds(seconds));
  }

  public static void writeSettings(Path path, Cluster cluster, ClientId id) throws IOException {
    Files.writeString(
        path.resolve(FILE), """
        # A Tagma client. Whoever can read keys/ can act as it.
        format: %s

        # Its name in cluster.yaml.
        name: "%s"

        # How long a call waits for its result. The default allows for usig-millis in cluster.yaml.
        # timeout-seconds: %s
        """.formatted(FORMAT, id.name(), defaultTimeoutSeconds(cluster)));
  }

  private static int defaultTimeoutSeconds(Cluster cluster) {
    return DEFAULT_TIMEOUT_SECONDS + UIS_IN_A_TIMEOUT * cluster.usigMillis() / 1000;
  }

  public Keyring keyring() {
    return new KeyFolder(path).keyring(cluster, id);
  }

  /** Returns a transport with one thread, which has not dialled yet. */
  public Transport transport() {
    return new Transport(cluster, id, new KeyFolder(path).tls(cluster, id), 1);
  }
}
