package dev.tagma.internal.sim.check;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.RareEvent;
import java.util.Set;

/** Records the rare events of vouching, from the batches that cross the network. */
public final class VouchingObserver implements SimNetwork.Tap {
  private final Simulation sim;
  private final Set<RareEvent> events;

  public VouchingObserver(Simulation sim, Set<RareEvent> events) {
    this.sim = sim;
    this.events = events;
  }

  @Override
  public void sent(Packet packet, boolean lost) {
    if (packet.from().principal() instanceof ReplicaId sender
        && packet.to().principal() instanceof ReplicaId
        && packet.message()[0] == PeerMessage.OFFER) {
      Batch batch =
          Decoder.decode(packet.message(), in -> in.tagged(PeerMessage.OFFER, Batch::read));
      if (!batch.certificates().isEmpty()) {
        observe(
            batch,
            sim.keys().keyring(packet.from().cluster(), sender),
            sim.isCorrect(packet.from()));
      }
    }
  }

  @Override
  public void delivered(Packet packet) {}

  @Override
  public void rejected(SimEndpoint by, SimEndpoint peer, String reason) {}

  private void observe(Batch batch, Keyring keyring, boolean isFromCorrect) {
    if (!isFromCorrect) {
      if (fails(() -> batch.signatureChecks(keyring).forEach(Runnable::run))) {
        events.add(RareEvent.FORGED_VOUCHES);
      }
      return;
    }
    events.add(RareEvent.VOUCHED_BATCH);
    if (batch.certificates().stream()
        .anyMatch(each -> each.covered(keyring.cluster()).size() < each.list().size())) {
      events.add(RareEvent.REFUSED_VOUCH);
    }
    if (fails(() -> batch.envelopes().forEach(envelope -> envelope.authenticate(keyring)))) {
      events.add(RareEvent.VOUCHED_BAD_SIGNATURE);
    }
  }

  private static boolean fails(Runnable check) {
    try {
      check.run();
      return false;
    } catch (MalformedException e) {
      return true;
    }
  }
}
