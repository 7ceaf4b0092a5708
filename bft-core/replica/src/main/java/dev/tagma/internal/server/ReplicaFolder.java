package dev.tagma.internal.server;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.usig.UsigSettings;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.internal.yaml.YamlFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A replica's folder: {@code replica.yaml}, a copy of {@code cluster.yaml}, its keys and its data.
 *
 * @param listen where it accepts connections
 * @param timeoutMillis how long an idle primary may keep a request waiting
 */
public record ReplicaFolder(
    Path path,
    Cluster cluster,
    ReplicaId id,
    Address listen,
    Durability durability,
    int timeoutMillis,
    UsigSettings usig) {
  public static final String SERVICE_JAR = "service.jar";

  private static final String FILE = "replica.yaml";
  private static final int FORMAT = 1;

  /** Returns where a cluster's folder keeps a replica's. */
  public static Path in(Path clusterFolder, ReplicaId id) {
    return clusterFolder.resolve("replica-" + id.index());
  }

  public static ReplicaFolder read(Path path) {
    if (!Files.exists(path.resolve(FILE))) {
      throw new ConfigException(
          "%s is not a replica's folder: it has no %s. 'tagma init DIR' makes one as DIR/replica-0"
              .formatted(path, FILE));
    }
    Section file = YamlFile.read(
        path.resolve(FILE), FORMAT, "id", "durability", "listen", "timeout-millis", "usig");
    Cluster cluster = ClusterFile.read(path);
    ReplicaId id = new ReplicaId(file.get("id").integer(0, cluster.size() - 1));
    Address address = cluster.member(id).address();
    return new ReplicaFolder(
        path,
        cluster,
        id,
        file.find("listen")
            .map(host -> new Address(host.as(Address::parseHost), address.port()))
            .orElse(address),
        file.find("durability")
            .map(setting -> setting.choice(Durability.class))
            .orElse(Durability.SYNC),
        file.find("timeout-millis")
            .map(setting -> setting.integer(200, 3_600_000))
            .orElse(Environment.DEFAULT_TIMEOUT_MILLIS),
        UsigSettings.read(file.get("usig"), path, cluster, id));
  }

  static void writeSettings(Path path, Cluster.Member member, Durability durability)
      throws IOException {
    Files.writeString(path.resolve(FILE), """
        # A Tagma replica. Its secret keys are in keys/, and all that it has promised is in data/.
        # Never run a copy of this folder, and never put an older data/ back.
        format: %s

        # Its id in cluster.yaml.
        id: %s

        # sync: the log is synced before each promise, and survives a power cut.
        # os:   it is not, and survives only a crash of the process.
        durability: %s

        # The address to listen on, if that is not this replica's host in cluster.yaml.
        # listen: "0.0.0.0"

        # How long an idle primary may keep a request waiting, before this replica complains of it.
        timeout-millis: %s

        %s""".formatted(
            FORMAT,
            member.id().index(),
            Spelling.of(durability),
            Environment.DEFAULT_TIMEOUT_MILLIS,
            UsigSettings.text(member.usig().backend(), member.id())));
  }

  /** Returns where a replica's folder keeps its data. */
  public static Path data(Path path) {
    return path.resolve("data");
  }

  Path data() {
    return data(path);
  }

  static Path log(Path path) {
    return data(path).resolve("log");
  }

  Path log() {
    return log(path);
  }

  Path damagedState() {
    return data().resolve("state.damaged");
  }

  Path state() {
    return data().resolve("state");
  }
}
