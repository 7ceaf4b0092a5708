package dev.tagma.internal.link;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;

/**
 * What someone says on a short connection, under a key that no epoch need know. Nothing in it is
 * authenticated, but that the visitor has that key.
 *
 * @param seat the replica that it claims to be
 * @param key the pin of its TLS key
 * @param message empty if it only asks who is there
 */
public record Visit(ReplicaId seat, Digest key, Bytes message) {}
