package dev.tagma.internal.script;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.sim.Puppet;
import dev.tagma.internal.sim.SimNetwork;
import dev.tagma.internal.sim.Simulation;

/** A process that says what a script has it say. */
public class Actor extends Puppet {
  private final Simulation sim;
  private final SimNetwork.Node node;

  @SuppressWarnings("this-escape") // The network calls only Puppet, which is whole by then.
  public Actor(Simulation sim, Principal identity) {
    this.sim = sim;
    node = sim.join(identity, this);
    sim.scheduler().runFor(1);
  }

  public final void visit(Visit visit) {
    node.visit(visit, atWork -> {});
  }

  public final void leave() {
    node.leave();
  }

  public final void sendBytes(byte[] message, int... replicas) {
    for (int index : replicas) {
      ReplicaId replica = new ReplicaId(index);
      sim.await("the actor is connected", () -> isConnected(replica));
      say(replica, message);
    }
  }
}
