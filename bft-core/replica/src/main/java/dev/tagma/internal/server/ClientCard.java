package dev.tagma.internal.server;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.YamlFile;
import java.nio.file.Path;

/** What {@code keygen} prints of a client. */
public record ClientCard(ClientId id, PublicKeys keys) {
  private static final int FORMAT = 1;

  public static ClientCard read(Path path) {
    Section file = YamlFile.read(path, FORMAT, "name", "signing-key", "tls-key");
    return new ClientCard(file.get("name").as(ClientId::parse), ClusterFile.keys(file));
  }

  public Cluster.Client as(Caller.Role role) {
    return new Cluster.Client(id, role, keys);
  }

  public String text() {
    return "# A client, for 'tagma init' and 'tagma admin'. This file is public.\nformat: %s\nname: \"%s\"\n"
            .formatted(FORMAT, id.name())
        + ClusterFile.lines(keys);
  }
}
