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
  private final Map<ClientId, AbortAllowance> allowances = new HashMap<>();

  Clients(Cluster cluster, LayeredState state) {
    this.cluster = cluster;
    this.state = state;
  }

  Sessions sessions(ClientId client) {
    return sessions.computeIfAbsent(
        client, unused -> new Sessions(state, client, cachedBytes(client)));
  }

  AbortAllowance abortAllowance(ClientId client) {
    return allowances.computeIfAbsent(client, unused -> new AbortAllowance(state, client));
  }

  /** Deletes what the state holds of a client. */
  void revoke(ClientId client) {
    sessions(client).evictAll();
    abortAllowance(client).delete();
  }

  private long cachedBytes(ClientId client) {
    Cluster.Client known = cluster.clients().get(client);
    return known != null
            && known.role() == Caller.Role.READ_ONLY
            && cluster.rules().limitsReadOnlyClients()
        ? Sessions.READ_ONLY_CACHED_BYTES
        : Sessions.MAX_CACHED_BYTES;
  }

  /** Thread-safe. */
  Caller caller(ClientId client) {
    return Caller.of(
        client.name(), requireNonNull(cluster.clients().get(client)).role());
  }

  /** Has the indexes made anew from the state. */
  void forget() {
    sessions.clear();
    allowances.clear();
  }
}
