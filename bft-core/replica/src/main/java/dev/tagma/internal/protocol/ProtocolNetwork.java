package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;

/** Sends a protocol's messages to the other replicas. */
public interface ProtocolNetwork {
  /**
   * Sends a message to one replica, once everything logged so far is on disk. The message may be
   * lost, so the protocol must resend what a peer still lacks.
   */
  void send(ReplicaId to, Encodable message);

  /**
   * Sends a message to all other replicas, once everything logged so far is on disk. Any copy may
   * be lost.
   */
  void broadcast(Encodable message);
}
