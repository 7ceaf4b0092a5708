package dev.tagma.internal.sim.script;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.sim.network.SimNetwork;

/**
 * A process through which a test sends hand-made messages, under the identity of any replica or
 * client. It joins the network when it is created, and stays in the epoch of that moment.
 */
public class ScriptedSender extends ScriptedPeer {
  private final Simulation sim;
  private final SimNetwork.Node node;

  @SuppressWarnings("this-escape") // The network uses only the initialised superclass.
  public ScriptedSender(Simulation sim, Principal identity) {
    this.sim = sim;
    node = sim.join(identity, this);
    sim.scheduler().runFor(1);
  }

  public final void sendRekeyRequest(RekeyRequest request) {
    node.sendRekeyRequest(request, workingMember -> {});
  }

  public final void leave() {
    node.leave();
  }

  /**
   * Sends a message to each of the replicas, and first runs the simulation until that replica is
   * connected.
   */
  public final void sendBytes(byte[] message, int... replicas) {
    for (int index : replicas) {
      ReplicaId replica = new ReplicaId(index);
      sim.await("the scripted sender is connected", () -> isConnected(replica));
      sendTo(replica, message);
    }
  }
}
