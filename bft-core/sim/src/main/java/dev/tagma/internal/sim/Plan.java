package dev.tagma.internal.sim;

import dev.tagma.Caller;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Draft;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/**
 * A change of the latest epoch, with the keys, counters and machines that an operator makes for it.
 */
public final class Plan {
  private final Simulation sim;
  private final Draft draft;
  private final List<SimReplica> seats = new ArrayList<>();
  private final List<SimReplica> newcomers = new ArrayList<>();
  private final Set<ReplicaId> renewed = new TreeSet<>();
  private UsigForm form;

  /** Makes one that changes nothing yet. */
  public Plan(Simulation sim) {
    this.sim = sim;
    draft = new Draft(sim.cluster());
    form = sim.cluster().usigForm();
    sim.cluster().replicas().forEach(id -> seats.add(sim.replica(id.index())));
  }

  public Cluster old() {
    return draft.old();
  }

  /** Returns the machine for each seat of the next epoch. */
  List<SimReplica> seats() {
    return List.copyOf(seats);
  }

  /** Returns the machines that were set up for it. They run, and wait for their seats. */
  List<SimReplica> newcomers() {
    return List.copyOf(newcomers);
  }

  public Plan reshape(ProtocolKind protocol, int f, int witnesses) {
    draft.reshape(protocol, f, witnesses);
    int size = protocol.replicas(f);
    seats.subList(Math.min(size, seats.size()), seats.size()).clear();
    while (seats.size() < size) {
      seats.add(setUp(new ReplicaId(seats.size()), sim.keys().newAddress()));
    }
    return this;
  }

  public Plan rotateKeys(int index) {
    Credentials credentials = seats.get(index).credentials();
    PublicKeys next = sim.keys().newKeys();
    credentials.add(next);
    draft.seat(credentials.id(), credentials.address(), next);
    return this;
  }

  /** Gives a seat to a machine at another address. The old one retires. */
  public Plan replace(int index) {
    seats.set(index, setUp(new ReplicaId(index), sim.keys().newAddress()));
    return this;
  }

  /** Has a replica that stopped for good come back at its address, with nothing of what it had. */
  public Plan wipe(int index) {
    seats.set(index, setUp(new ReplicaId(index), seats.get(index).credentials().address()));
    return this;
  }

  public Plan renewCounter(int index) {
    renewed.add(new ReplicaId(index));
    return this;
  }

  /** Names the primary of the next epoch's view 0. */
  public Plan lead(int index) {
    draft.setFirstPrimary(new ReplicaId(index));
    return this;
  }

  public Plan upgrade() {
    draft.upgrade();
    return this;
  }

  public Plan switchForm() {
    form = form == UsigForm.HMAC ? UsigForm.SIGNATURE : UsigForm.HMAC;
    return this;
  }

  /** Adds a client, or gives one new keys and a role. */
  public Plan admit(ClientId client, Caller.Role role) {
    draft.admit(new Cluster.Client(client, role, sim.keys().newKeys()));
    return this;
  }

  public Plan revoke(ClientId client) {
    draft.revoke(client);
    return this;
  }

  /** Makes the counters that are due, and returns the change, whose streams all begin at 0. */
  public Change change() {
    sim.keys().newCounters(form, draft.renewCounters(renewed, form), 0).forEach(draft::pin);
    return draft.change();
  }

  private SimReplica setUp(ReplicaId id, Address address) {
    PublicKeys keys = sim.keys().newKeys();
    SimReplica machine = sim.addMachine(id, address, keys);
    newcomers.add(machine);
    draft.seat(id, address, keys);
    renewed.add(id);
    machine.start();
    return machine;
  }
}
