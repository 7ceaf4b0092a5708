package dev.tagma.internal.server.setup;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.error.ConfigException;
import java.util.List;

/**
 * The members of a new cluster that have generated their own keys, as their public-key files
 * describe them.
 *
 * @param replicas either all of the cluster's replicas, in the order of their ids, or none
 */
public record InitialMembers(
    List<ReplicaPublicKeyFile> replicas, List<ClusterConfig.Client> clients) {
  public static final InitialMembers NONE = new InitialMembers(List.of(), List.of());

  public InitialMembers {
    for (int i = 0; i < replicas.size(); i++) {
      ReplicaPublicKeyFile keyFile = replicas.get(i);
      ConfigException.require(
          keyFile.id().index() == i,
          "replica " + i + " is missing; ids count from 0, without gaps");
      ConfigException.require(
          keyFile.address().isPresent() && keyFile.counter().isPresent(),
          keyFile.id()
              + " needs an address and a counter; run 'tagma keygen' with --host, --port and --counter");
    }
    ConfigException.require(
        clients.stream().map(ClusterConfig.Client::id).distinct().count() == clients.size(),
        "two clients have the same name");
  }

  boolean hasAdmin() {
    return clients.stream().anyMatch(client -> client.role() == Caller.Role.ADMIN);
  }
}
