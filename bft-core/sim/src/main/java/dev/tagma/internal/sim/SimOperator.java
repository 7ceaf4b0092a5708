package dev.tagma.internal.sim;

import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.StartValues;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.replica.AdminMessage;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/** An admin, who takes the steps of {@code tagma admin}. */
public final class SimOperator {
  private static final long ASK_MILLIS = 60;

  private final Simulation sim;
  private final SimClient client;

  /** The question whether the replicas are ready for a plan. It is repeated until it is closed. */
  public final class Poll extends Puppet {
    private final Plan plan;
    private final long lastSlot;
    private final Map<ReplicaId, List<Long>> answers = new TreeMap<>();
    private final SimNetwork.Node node;
    private boolean open = true;

    private Poll(Plan plan, long lastSlot) {
      this.plan = plan;
      this.lastSlot = lastSlot;
      node = sim.join(SimKeys.ADMIN, this);
      byte[] question = new AdminMessage.AskReady(plan.change(), lastSlot).encode();
      sim.scheduler()
          .every(ASK_MILLIS, () -> open, () -> silent().forEach(replica -> say(replica, question)));
    }

    @Override
    public void received(Link link, byte[] message, Runnable done) {
      done.run();
      AdminMessage.readIf(new Decoder(message), AdminMessage.Ready.class)
          .filter(ready -> ready.objection().isEmpty())
          .ifPresent(ready -> answers.putIfAbsent((ReplicaId) link.peer(), ready.counters()));
    }

    public List<ReplicaId> silent() {
      return plan.old().replicas().stream()
          .filter(replica -> !answers.containsKey(replica))
          .toList();
    }

    public boolean hasQuorum() {
      return answers.size() > plan.old().f();
    }

    public void close() {
      open = false;
      node.leave();
    }

    /** Returns the decree for the plan as it is now, with the counter values that were given. */
    public Decree.Reconfigure decree() {
      return new Decree.Reconfigure(StartValues.add(plan.change(), plan.old(), answers), lastSlot);
    }
  }

  public SimOperator(Simulation sim) {
    this.sim = sim;
    client = sim.newClient(SimKeys.ADMIN, 600_000);
  }

  /** Asks about a plan for the latest epoch, which is to be ordered within so many slots. */
  public Poll ask(Plan plan, long slots) {
    return new Poll(plan, sim.highestSlot() + slots);
  }

  public SimClient.Pending submit(Decree decree, Consumer<Outcome> listener) {
    return client.call(decree.toOperation(), listener);
  }

  /** Asks each replica that it can reach to complain of the latest view. */
  public void stepDown() {
    Puppet voice = new Puppet();
    SimNetwork.Node node = sim.join(SimKeys.ADMIN, voice);
    Cluster cluster = sim.cluster();
    byte[] wish = new AdminMessage.StepDown(cluster.epoch(), sim.highestView()).encode();
    sim.scheduler()
        .after(1_000, () -> cluster.replicas().forEach(replica -> voice.say(replica, wish)));
    sim.scheduler().after(500_000, node::leave);
  }
}
