package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.ProtocolNetwork;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.peer.PeerMessage;

/** Sends a protocol's messages, each once everything logged before it is on disk. */
final class HostNetwork implements ProtocolNetwork {
  private final DurabilityBarrier barrier;

  HostNetwork(DurabilityBarrier barrier) {
    this.barrier = barrier;
  }

  @Override
  public void send(ReplicaId to, Encodable message) {
    barrier.send(to, PeerMessage.ofProtocol(message));
  }

  @Override
  public void broadcast(Encodable message) {
    barrier.broadcast(PeerMessage.ofProtocol(message));
  }
}
