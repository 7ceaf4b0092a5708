package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.PeerMessage;
import java.util.HashMap;
import java.util.Map;

/** Checks what correct replicas and clients put on the network. */
final class Wiretap implements SimNetwork.Tap {
  private final Simulation sim;
  private final ProtocolKit.Watcher protocol;

  /** The histories that correct replicas have told clients are final. */
  private final Map<Long, Digest> histories = new HashMap<>();

  Wiretap(Simulation sim, ProtocolKit.Watcher protocol) {
    this.sim = sim;
    this.protocol = protocol;
  }

  @Override
  public void sent(Principal from, Principal to, byte[] message, boolean lost) {
    if (from instanceof ReplicaId sender && to instanceof ReplicaId && sim.isCorrect(sender)) {
      Decoder in = new Decoder(message);
      if (in.tag() == PeerMessage.PROTOCOL) {
        protocol.sent(sender, in);
      }
    } else if (from instanceof ReplicaId sender
        && sim.isCorrect(sender)
        && message[0] == ToClient.REPLY
        && Decoder.decode(message, ToClient::read) instanceof ToClient.Reply reply
        && reply.firmness() == Firmness.FINAL) {
      Violation.checkAgreed(
          histories, reply.position().slot(), reply.position().history(), "final histories");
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
