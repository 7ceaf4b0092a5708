package dev.tagma.internal.server.setup;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.yaml.YamlFile;
import dev.tagma.internal.yaml.YamlSection;
import java.nio.file.Path;

/**
 * A client's public-key file, as {@code tagma keygen} prints it: the client's name and public keys.
 */
public record ClientPublicKeyFile(ClientId id, PublicKeys keys) {
  private static final int FORMAT = 1;

  public static ClientPublicKeyFile read(Path path) {
    YamlSection file = YamlFile.read(path, FORMAT, "name", "signing-key", "tls-key");
    return new ClientPublicKeyFile(
        file.get("name").as(ClientId::parse), ClusterFile.readKeys(file));
  }

  /** Returns the entry that admits this client to a configuration with a role. */
  public ClusterConfig.Client withRole(Caller.Role role) {
    return new ClusterConfig.Client(id, role, keys);
  }

  public String text() {
    return "# A client, for 'tagma init' and 'tagma admin'. This file is public.\nformat: %s\nname: \"%s\"\n"
            .formatted(FORMAT, id.name())
        + ClusterFile.toYaml(keys);
  }
}
