package dev.tagma.internal.sim.fault;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.network.MachineCredentials;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * A builder for a change to the simulated cluster's latest configuration. Like an operator, it also
 * makes the keys, trusted counters and machines that the change needs.
 */
public final class SimReconfigurationPlan {
  private final Simulation sim;
  private final ConfigBuilder builder;
  private final List<SimReplica> members = new ArrayList<>();
  private final List<SimReplica> newMachines = new ArrayList<>();
  /** The replicas that are to get a new trusted counter. */
  private final Set<ReplicaId> renewedCounters = new TreeSet<>();

  private UsigForm form;

  /** Makes a plan that changes nothing yet. */
  public SimReconfigurationPlan(Simulation sim) {
    this.sim = sim;
    builder = new ConfigBuilder(sim.cluster());
    form = sim.cluster().usigForm();
    sim.cluster().replicas().forEach(id -> members.add(sim.replica(id.index())));
  }

  /** Returns the configuration that this plan changes. */
  public ClusterConfig old() {
    return builder.old();
  }

  /** Returns the machines that are to be the members of the next epoch, indexed by replica id. */
  List<SimReplica> members() {
    return List.copyOf(members);
  }

  /**
   * Returns the machines that were set up for this plan. They are running already, and wait for the
   * epoch that makes them members.
   */
  List<SimReplica> newMachines() {
    return List.copyOf(newMachines);
  }

  /**
   * Sets the protocol, f and the number of witnesses. Machines are added or dropped at the highest
   * replica ids, to give the size that the protocol needs.
   */
  public SimReconfigurationPlan reshape(ProtocolKind protocol, int f, int witnesses) {
    builder.setProtocol(protocol, f, witnesses);
    int size = protocol.replicas(f);
    members.subList(Math.min(size, members.size()), members.size()).clear();
    while (members.size() < size) {
      members.add(setUp(new ReplicaId(members.size()), sim.keys().newAddress()));
    }
    return this;
  }

  public SimReconfigurationPlan rotateKeys(int index) {
    MachineCredentials credentials = members.get(index).credentials();
    PublicKeys next = sim.keys().newKeys();
    credentials.add(next);
    builder.setMember(credentials.id(), credentials.address(), next);
    return this;
  }

  /** Gives a replica id to a new machine at another address. The old machine retires. */
  public SimReconfigurationPlan replace(int index) {
    members.set(index, setUp(new ReplicaId(index), sim.keys().newAddress()));
    return this;
  }

  /**
   * Replaces a replica that has stopped for good by a new machine at the same address, with new
   * keys, a new counter and no data.
   */
  public SimReconfigurationPlan wipe(int index) {
    members.set(
        index, setUp(new ReplicaId(index), members.get(index).credentials().address()));
    return this;
  }

  public SimReconfigurationPlan renewCounter(int index) {
    renewedCounters.add(new ReplicaId(index));
    return this;
  }

  /** Chooses the primary of view 0 in the next epoch. */
  public SimReconfigurationPlan setFirstPrimary(int index) {
    builder.setFirstPrimary(new ReplicaId(index));
    return this;
  }

  /** Raises the execution version to the latest. */
  public SimReconfigurationPlan upgrade() {
    builder.upgrade();
    return this;
  }

  /** Switches the USIG certificates from the HMAC form to the signature form, or back. */
  public SimReconfigurationPlan switchUsigForm() {
    form = form == UsigForm.HMAC ? UsigForm.SIGNATURE : UsigForm.HMAC;
    return this;
  }

  /** Adds a client, or gives an existing client new keys and the given role. */
  public SimReconfigurationPlan addClient(ClientId client, Caller.Role role) {
    builder.putClient(new ClusterConfig.Client(client, role, sim.keys().newKeys()));
    return this;
  }

  public SimReconfigurationPlan revokeClient(ClientId client) {
    builder.removeClient(client);
    return this;
  }

  /**
   * Makes the new trusted counters that the plan needs, and returns the configuration change. All
   * start values in it are still 0.
   */
  public ConfigChange change() {
    sim.keys()
        .newCounters(form, builder.planNewCounters(renewedCounters, form), 0)
        .forEach(builder::setUsigPin);
    return builder.buildChange();
  }

  private SimReplica setUp(ReplicaId id, Address address) {
    PublicKeys keys = sim.keys().newKeys();
    SimReplica machine = sim.addMachine(id, address, keys);
    newMachines.add(machine);
    builder.setMember(id, address, keys);
    renewedCounters.add(id);
    machine.start();
    return machine;
  }
}
