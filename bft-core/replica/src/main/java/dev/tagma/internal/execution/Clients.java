package dev.tagma.internal.execution;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.state.LayeredState;
import java.util.HashMap;
import java.util.Map;

/** The cluster's clients, with an index of the sessions of each that has been heard of. */
final class Clients {
  private final Cluster cluster;
  private final LayeredState state;
  private final Map<ClientId, Sessions> sessions = new HashMap<>();

  Clients(Cluster cluster, LayeredState state) {
    this.cluster = cluster;
    this.state = state;
  }

  Sessions sessions(ClientId client) {
    return sessions.computeIfAbsent(client, unused -> new Sessions(state, client));
  }

  Caller caller(ClientId client) {
    return Caller.of(
        client.name(), requireNonNull(cluster.clients().get(client)).role());
  }

  /** Has the indexes made anew from the state. */
  void forget() {
    sessions.clear();
  }
}
