package dev.tagma.internal.sim.check;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.RareEvent;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** Records the rare events of collected replies. It overhears the MAC keys, to tell bad MACs. */
public final class CollectionObserver implements SimNetwork.Tap {
  private record Pair(Principal replica, Principal client) {}

  private final Simulation sim;
  private final Set<RareEvent> events;
  private final Map<Pair, Bytes> secrets = new HashMap<>();

  public CollectionObserver(Simulation sim, Set<RareEvent> events) {
    this.sim = sim;
    this.events = events;
  }

  @Override
  public void sent(Packet packet, boolean lost) {
    int tag = packet.message()[0];
    if (packet.to().principal() instanceof ClientId client
        && (tag == ToClient.KEY || tag == ToClient.COLLECTED)) {
      ToClient message = Decoder.decode(packet.message(), ToClient::read);
      if (message instanceof ToClient.Key key) {
        secrets.put(new Pair(packet.from().principal(), client), key.secret());
      } else if (message instanceof ToClient.Collected collected) {
        collected.macs().forEach(mac -> observe(packet, collected, mac));
      }
    }
  }

  @Override
  public void delivered(Packet packet) {}

  @Override
  public void rejected(SimEndpoint by, SimEndpoint peer, String reason) {}

  private void observe(Packet packet, ToClient.Collected collected, ToClient.ReplyMac mac) {
    ClusterConfig cluster = packet.from().cluster();
    Bytes secret = secrets.get(new Pair(mac.replica(), packet.to().principal()));
    if (secret == null || cluster.epoch() != sim.cluster().epoch()) {
      return;
    }
    boolean isPrimaryCorrect = sim.isCorrect(packet.from());
    if (new MacKey(secret)
        .verify(MacKey.Purpose.REPLY, collected.replyOf(mac, cluster), mac.mac())) {
      if (isPrimaryCorrect) {
        events.add(RareEvent.COLLECTED_REPLY);
      }
    } else if (isPrimaryCorrect != sim.isCorrect(mac.replica())) {
      events.add(isPrimaryCorrect ? RareEvent.BAD_MAC_COLLECTED : RareEvent.FORGED_COLLECTED_REPLY);
    }
  }
}
