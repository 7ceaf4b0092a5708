package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Encodable;

/**
 * The identity of a key holder: a replica, a retired replica, a client, a block server or an
 * archive's provider.
 */
public sealed interface Principal extends Encodable
    permits ReplicaId, ServerId, ClientId, RetiredReplicaId {}
