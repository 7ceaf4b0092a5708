package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Encodable;

/** Someone who holds keys of a cluster. */
public sealed interface Principal extends Encodable
    permits ReplicaId, ServerId, ClientId, Retired {}
