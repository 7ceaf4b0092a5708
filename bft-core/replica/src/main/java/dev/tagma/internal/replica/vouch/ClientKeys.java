package dev.tagma.internal.replica.vouch;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Hkdf;
import dev.tagma.internal.crypto.MacKey;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The {@link MacKey} that this replica shares with each client. The keys are derived from a secret
 * that is made anew at each start and in each epoch, and is never stored. All connections of one
 * client get the same key, so there is nothing to keep for a connection. Thread-safe.
 */
public final class ClientKeys {
  private final ClusterConfig cluster;
  private final ReplicaId self;
  private final Bytes secret;
  private final Map<ClientId, MacKey> keys = new ConcurrentHashMap<>();

  public ClientKeys(ClusterConfig cluster, ReplicaId self, Bytes secret) {
    this.cluster = cluster;
    this.self = self;
    this.secret = secret;
  }

  /** Returns the key of a client, which must be one that the configuration lists. */
  public MacKey of(ClientId client) {
    return keys.computeIfAbsent(client, this::derive);
  }

  private MacKey derive(ClientId client) {
    byte[] info =
        new Encoder().number(cluster.epoch()).value(self).value(client).toArray();
    return new MacKey(Bytes.of(
        Hkdf.derive(secret.toByteArray(), cluster.id().toByteArray(), info, MacKey.KEY_BYTES)));
  }
}
