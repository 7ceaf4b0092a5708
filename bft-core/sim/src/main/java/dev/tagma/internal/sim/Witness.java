package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.replica.PeerMessage;

/** Checks what correct replicas and clients put on the network. */
final class Witness implements SimNetwork.Tap {
  private final Simulation sim;
  private final ProtocolKit.Watcher protocol;

  Witness(Simulation sim, ProtocolKit.Watcher protocol) {
    this.sim = sim;
    this.protocol = protocol;
  }

  int resumptions() {
    return protocol.resumptions();
  }

  @Override
  public void sent(Principal from, Principal to, byte[] message, boolean lost) {
    if (from instanceof ReplicaId sender && to instanceof ReplicaId && sim.isCorrect(sender)) {
      Decoder in = new Decoder(message);
      if (in.tag() == PeerMessage.PROTOCOL) {
        protocol.sent(sender, in);
      }
    }
  }

  @Override
  public void delivered(Principal from, Principal to, byte[] message) {
    if (from instanceof ReplicaId && to instanceof ReplicaId receiver && sim.isCorrect(receiver)) {
      Decoder in = new Decoder(message);
      if (in.tag() == PeerMessage.PROTOCOL) {
        protocol.delivered(receiver, in);
      }
    }
  }

  @Override
  public void rejected(Principal by, Principal peer, String reason) {
    Violation.check(
        peer instanceof ReplicaId replica ? !sim.isCorrect(replica) : peer.equals(SimKeys.ROGUE),
        Violation.Property.VALID,
        () -> by + " rejected " + peer + ", which is correct: " + reason);
  }
}
