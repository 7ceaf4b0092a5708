package dev.tagma.internal.server;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.yaml.ConfigException;
import java.util.List;

/**
 * The members of a new cluster who have made their own keys.
 *
 * @param replicas all of them, in the order of their ids, or none
 */
public record Founders(List<ReplicaCard> replicas, List<Cluster.Client> clients) {
  public static final Founders NONE = new Founders(List.of(), List.of());

  public Founders {
    for (int i = 0; i < replicas.size(); i++) {
      ReplicaCard card = replicas.get(i);
      ConfigException.require(
          card.id().index() == i, "replica " + i + " is missing; ids count from 0, without gaps");
      ConfigException.require(
          card.address().isPresent() && card.counter().isPresent(),
          card.id()
              + " needs an address and a counter; run 'tagma keygen' with --host, --port and --counter");
    }
    ConfigException.require(
        clients.stream().map(Cluster.Client::id).distinct().count() == clients.size(),
        "two clients have the same name");
  }

  boolean haveAdmin() {
    return clients.stream().anyMatch(client -> client.role() == Caller.Role.ADMIN);
  }
}
