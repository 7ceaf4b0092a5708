package dev.tagma.internal.server.setup;

import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * A replica's public-key file, as {@code tagma prepare} or {@code tagma keygen} prints it:
 * everything that an admin needs to make the replica a member.
 *
 * @param address the replica's address, or empty if it keeps its current address
 * @param keys the replica's new keys, or empty in a file from {@code tagma switch-counter}, which
 *     thus stays valid while proactive recoveries renew the replica's keys
 * @param counter the replica's new trusted counter, always of the signature form, or empty if it
 *     keeps its current counter
 */
public record ReplicaPublicKeyFile(
    ReplicaId id, Optional<Address> address, Optional<PublicKeys> keys, Optional<UsigPin> counter) {
  private static final int FORMAT = 1;

  /** Reads a replica's public-key file, and checks the enrolment of the counter that it names. */
  public static ReplicaPublicKeyFile read(Path path) {
    YamlSection file = YamlFile.read(
        path,
        FORMAT,
        Stream.concat(
                Stream.of("id", "host", "port", "signing-key", "tls-key"),
                Enrolment.YAML_KEYS.stream())
            .toArray(String[]::new));
    return new ReplicaPublicKeyFile(
        new ReplicaId(file.get("id").integer(0, Limits.REPLICAS - 1)),
        file.find("host").or(() -> file.find("port")).map(unused -> ClusterFile.readAddress(file)),
        Stream.of("host", "port", "signing-key", "tls-key")
                    .allMatch(key -> file.find(key).isEmpty())
                && file.find("usig").isPresent()
            ? Optional.empty()
            : Optional.of(ClusterFile.readKeys(file)),
        file.find("usig")
            .map(backend -> backend.choice(UsigBackend.class) == UsigBackend.NONSECURE
                ? nonsecure(file)
                : Enrolment.read(file).pin()));
  }

  /**
   * Reads several public-key files, and returns them in the order of their replica ids. Two files
   * for one replica are refused.
   */
  public static List<ReplicaPublicKeyFile> readAll(List<Path> paths) {
    Map<ReplicaId, ReplicaPublicKeyFile> keyFiles = new TreeMap<>();
    for (Path path : paths) {
      ReplicaPublicKeyFile keyFile = read(path);
      ConfigException.require(
          keyFiles.put(keyFile.id, keyFile) == null, path + " is a second file for " + keyFile.id);
    }
    return List.copyOf(keyFiles.values());
  }

  private static UsigPin nonsecure(YamlSection file) {
    return new UsigPin(
        UsigBackend.NONSECURE, file.get("usig-key").hex(PublicKeys.SIGNING_BYTES), 0);
  }

  /**
   * Returns the text of a public-key file.
   *
   * @param counter the YAML lines that describe the replica's new counter, or an empty string
   */
  public static String text(
      ReplicaId id, Optional<Address> address, Optional<PublicKeys> keys, String counter) {
    return "# A replica, for 'tagma init' and 'tagma admin'. This file is public.\nformat: %s\nid: %s\n"
            .formatted(FORMAT, id.index())
        + address.map(ClusterFile::toYaml).orElse("")
        + keys.map(ClusterFile::toYaml).orElse("")
        + counter;
  }
}
