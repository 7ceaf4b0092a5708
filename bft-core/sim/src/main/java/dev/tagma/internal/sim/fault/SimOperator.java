package dev.tagma.internal.sim.fault;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.CounterStartValues;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.ScriptedPeer;
import dev.tagma.internal.sim.network.SimNetwork;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * A simulated admin. It sends the same messages as {@code tagma admin}, but leaves it to its caller
 * to decide whether a change is safe.
 */
public final class SimOperator {
  private static final long ASK_MILLIS = 60;

  private final Simulation sim;
  private final SimClient client;

  /**
   * A poll that asks the replicas whether they are ready for a change, and collects the counter
   * values that they report. It asks the silent replicas again until it is closed.
   */
  public final class ReadinessPoll extends ScriptedPeer {
    private final ClusterConfig old = sim.cluster();
    private final long lastSlot;
    private final Map<ReplicaId, Readiness> answers = new TreeMap<>();
    private final SimNetwork.Node node;
    private boolean open = true;

    private ReadinessPoll(ConfigChange change, long lastSlot) {
      this.lastSlot = lastSlot;
      node = sim.join(id(), this);
      byte[] question = new AdminMessage.AskReady(change, lastSlot).encode();
      sim.scheduler()
          .every(
              ASK_MILLIS, () -> open, () -> silent().forEach(replica -> sendTo(replica, question)));
    }

    @Override
    public void received(Link link, byte[] message, MemoryPermit permit) {
      permit.release();
      AdminMessage.readIf(new Decoder(message), AdminMessage.Ready.class)
          .filter(ready -> ready.readiness().objection().isEmpty())
          .ifPresent(ready -> answers.putIfAbsent((ReplicaId) link.peer(), ready.readiness()));
    }

    /** Returns the replicas that have not yet answered that they are ready. */
    public List<ReplicaId> silent() {
      return old.replicas().stream()
          .filter(replica -> !answers.containsKey(replica))
          .toList();
    }

    /** Returns whether at least f+1 replicas are ready. */
    public boolean hasQuorum() {
      return answers.size() > old.f();
    }

    public List<Readiness> answers() {
      return List.copyOf(answers.values());
    }

    public void close() {
      open = false;
      node.leave();
    }

    /**
     * Returns the command with which a single admin carries out a plan as it is now, with start
     * values computed from the replicas' answers.
     */
    public AdminCommand.Reconfigure toCommand(SimReconfigurationPlan plan) {
      Map<ReplicaId, List<Long>> counters = new TreeMap<>();
      answers.forEach((replica, answer) -> counters.put(replica, answer.counters()));
      return new AdminCommand.Reconfigure(
          CounterStartValues.assign(plan.change(), plan.old(), counters), lastSlot);
    }
  }

  public SimOperator(Simulation sim) {
    this(sim, SimKeys.ADMIN);
  }

  public SimOperator(Simulation sim, ClientId admin) {
    this.sim = sim;
    client = sim.newClient(admin, 600_000);
  }

  public ClientId id() {
    return client.id();
  }

  /** Returns whether each of this admin's commands has its outcome. */
  public boolean isIdle() {
    return client.outstanding() == 0;
  }

  /**
   * Starts a poll about a change to the latest epoch. The change's command will be valid only if it
   * is ordered within the next {@code slots} slots.
   */
  public ReadinessPoll pollReadiness(ConfigChange change, long slots) {
    return new ReadinessPoll(change, sim.highestSlot() + slots);
  }

  public SimClient.SimCall submit(AdminCommand command, Consumer<CallOutcome> listener) {
    return client.call(command.toOperation(), listener);
  }

  /**
   * Asks each reachable replica to complain about the latest view, so that its primary is replaced.
   */
  public void stepDown() {
    ScriptedPeer sender = new ScriptedPeer();
    SimNetwork.Node node = sim.join(id(), sender);
    ClusterConfig cluster = sim.cluster();
    byte[] request = new AdminMessage.StepDown(cluster.epoch(), sim.highestView()).encode();
    sim.scheduler()
        .after(1_000, () -> cluster.replicas().forEach(replica -> sender.sendTo(replica, request)));
    sim.scheduler().after(500_000, node::leave);
  }
}
