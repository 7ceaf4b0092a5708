package dev.tagma.internal.execution.session;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.state.LayeredState;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/**
 * The registry of what execution knows about each client: its role, its sessions and its abort
 * allowance. Sessions and allowances are loaded from the state when they are first needed.
 */
public final class ClientRegistry {
  private final ClusterConfig cluster;
  private final LayeredState state;
  private final Set<ClientId> unlimitedClients;
  private final Map<ClientId, ClientSessions> sessions = new HashMap<>();
  private final Map<ClientId, AbortAllowance> allowances = new HashMap<>();

  public ClientRegistry(ClusterConfig cluster, LayeredState state) {
    this.cluster = cluster;
    this.state = state;
    unlimitedClients = cluster.unlimitedClients();
  }

  public ClientSessions sessions(ClientId client) {
    return sessions.computeIfAbsent(
        client, unused -> new ClientSessions(state, client, maxCachedBytes(client)));
  }

  public AbortAllowance abortAllowance(ClientId client) {
    return allowances.computeIfAbsent(client, unused -> new AbortAllowance(state, client));
  }

  /**
   * Deletes a client's sessions, cached replies and abort allowance from the state. The highest
   * start slot of its evicted sessions stays there, so that its old envelopes cannot run again if
   * it is added back.
   */
  public void revoke(ClientId client) {
    sessions(client).evictAll();
    abortAllowance(client).delete();
  }

  /** Returns how many bytes of unacknowledged replies the state may hold for a client. */
  private long maxCachedBytes(ClientId client) {
    ClusterConfig.Client known = cluster.clients().get(client);
    return known != null
            && (known.role() == Caller.Role.READ_ONLY || known.role() == Caller.Role.BACKUP)
            && cluster.rules().limitsReadOnlyClients()
        ? ClientSessions.READ_ONLY_CACHED_BYTES
        : ClientSessions.MAX_CACHED_BYTES;
  }

  /** Returns a client as the service sees it. Thread-safe. */
  public Caller caller(ClientId client) {
    ClusterConfig.Client known = requireNonNull(cluster.clients().get(client));
    return unlimitedClients.contains(client)
        ? Caller.of(client.name(), known.role())
        : Caller.of(client.name(), known.role(), known.keyPrefixes());
  }

  /**
   * Drops the loaded sessions and allowances, so that they are read from the state again. This must
   * follow every rollback.
   */
  public void invalidate() {
    sessions.clear();
    allowances.clear();
  }
}
