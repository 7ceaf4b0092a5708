package dev.tagma.internal.link;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;

/**
 * What a rekey client sends on a rekey connection, under a TLS key that no epoch needs to name. The
 * connection proves only that the sender has that TLS key; the rest is an unverified claim.
 *
 * @param replica the replica that the sender claims to be
 * @param tlsKey the pin of the sender's TLS key
 * @param message an encoded key renewal, or empty if the sender only asks which members are running
 */
public record RekeyRequest(ReplicaId replica, Digest tlsKey, Bytes message) {}
