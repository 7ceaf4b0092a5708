package dev.tagma.internal.sim;

import dev.tagma.Service;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.server.Protocols;
import dev.tagma.internal.yaml.Spelling;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * A simulated cluster. It does nothing until its scheduler is run, and then the same for the same
 * seed.
 */
public final class Simulation {
  private static final long PATIENCE_MILLIS = 120_000;

  private final Scheduler scheduler;
  private final SimKeys keys;
  private final SimNetwork network;
  private final List<SimReplica> replicas = new ArrayList<>();
  private final Set<SimReplica> writtenOff = new HashSet<>();
  private final List<SimClient> clients = new ArrayList<>();
  private final List<Consumer<Cluster>> epochListeners = new ArrayList<>();
  private final Map<ProtocolKind, Protocol.Factory> factories = new EnumMap<>(ProtocolKind.class);
  private final Map<ProtocolKind, ProtocolKit> kits = new EnumMap<>(ProtocolKind.class);
  private final Supplier<Service> service;
  private final Observer observer;
  private final long timeoutMillis;
  private Epochs epochs;

  /** Makes a cluster whose replicas have not started. */
  public Simulation(
      Scheduler scheduler, SimKeys keys, long timeoutMillis, Supplier<Service> service) {
    this.timeoutMillis = timeoutMillis;
    this.scheduler = scheduler;
    this.keys = keys;
    this.service = service;
    epochs = Epochs.of(keys.cluster());
    network = new SimNetwork(scheduler);
    observer = new Observer(this);
    keys.cluster()
        .members()
        .forEach(member -> addMachine(member.id(), member.address(), member.keys()));
    onEpoch(next -> observer.onEpoch());
    attend(SimKeys.READER, observer);
  }

  public Scheduler scheduler() {
    return scheduler;
  }

  public SimKeys keys() {
    return keys;
  }

  public SimNetwork network() {
    return network;
  }

  /** Returns the epochs as far as any process knows them. */
  public Epochs epochs() {
    return epochs;
  }

  /** Returns the latest configuration. Replicas' numbers are always those of this one. */
  public Cluster cluster() {
    return epochs.current();
  }

  public Keyring keyring(Principal member) {
    return keys.keyring(cluster(), member);
  }

  /** Has a listener told of each further epoch, before any process enters it. */
  public void onEpoch(Consumer<Cluster> listener) {
    epochListeners.add(listener);
  }

  /** Takes epochs that some process has seen proven. */
  void onProven(Epochs proven) {
    long common = Math.min(proven.number(), epochs.number());
    Violation.check(
        proven.at(common).equals(epochs.at(common)),
        Violation.Property.AGREE,
        () -> "there are two epochs " + common);
    if (proven.number() > common) {
      epochs = proven;
      epochListeners.forEach(listener -> listener.accept(proven.current()));
    }
  }

  /** Returns every machine that there has been, but for an intruder's. */
  public List<SimReplica> replicas() {
    return List.copyOf(replicas);
  }

  /** Returns the machine that has a seat. */
  public SimReplica replica(int index) {
    return holder(cluster().member(new ReplicaId(index)).keys());
  }

  /** Returns the machines that have neither been written off nor gone. */
  public List<SimReplica> correct() {
    return replicas.stream()
        .filter(each -> !writtenOff.contains(each) && !each.isGone())
        .toList();
  }

  /** Returns those of them that have a seat. */
  public List<SimReplica> correctMembers() {
    return correct().stream().filter(each -> each.hasSeat(cluster())).toList();
  }

  /** Keys that no machine has are an intruder's. */
  public boolean isCorrect(ReplicaId id) {
    return replicas.stream()
        .anyMatch(
            each -> each.id().equals(id) && each.hasSeat(cluster()) && !writtenOff.contains(each));
  }

  boolean isCorrect(Party party) {
    return party.principal() instanceof ClientId client
        ? !client.equals(SimKeys.ROGUE)
        : !writtenOff.contains(holder(party.keys()));
  }

  /** Stops a replica for good, and counts it as faulty. Something else may go on in its name. */
  public void writeOff(SimReplica replica) {
    replica.kill();
    writtenOff.add(replica);
    if (replica.hasSeat(cluster())) {
      observer.latest().remove(replica.id());
    }
  }

  /** Counts a machine as correct again, and restarts it. */
  public void reinstate(SimReplica replica) {
    writtenOff.remove(replica);
    replica.software().setService(service);
    replica.kill();
    replica.heal();
  }

  /** Returns the highest view that a correct replica has said it is in. */
  public long highestView() {
    return observer.latest().values().stream()
        .mapToLong(status -> status.executed().view())
        .max()
        .orElse(0);
  }

  /** Returns the last slot that a correct replica has said it executed, or that ended an epoch. */
  long highestSlot() {
    return observer.latest().values().stream()
        .mapToLong(status -> status.executed().slot())
        .reduce(cluster().startSlot(), Math::max);
  }

  SimReplica addMachine(ReplicaId id, Address address, PublicKeys first) {
    SimReplica machine =
        new SimReplica(this, new Credentials(id, address, first, epochs.number()), epochs, service);
    replicas.add(machine);
    return machine;
  }

  public SimClient newClient(ClientId identity, long timeoutMillis) {
    SimClient client = new SimClient(this, identity, epochs, timeoutMillis);
    clients.add(client);
    return client;
  }

  List<SimClient> clients() {
    return clients;
  }

  /** Adds a process that stays in the latest epoch so far. */
  public SimNetwork.Node join(Principal identity, Receiver receiver) {
    return network.join(Party.of(identity, epochs), receiver);
  }

  /** Adds a process that is moved to each further epoch at once, and tells nobody of it. */
  void attend(ClientId identity, Receiver receiver) {
    Deque<SimNetwork.Node> node = new ArrayDeque<>(List.of(join(identity, receiver)));
    onEpoch(next -> {
      node.remove().leave();
      node.add(join(identity, receiver));
    });
  }

  long timeoutMillis() {
    return timeoutMillis;
  }

  Protocol.Factory factory(ProtocolKind protocol) {
    return factories.computeIfAbsent(protocol, Protocols::find);
  }

  public ProtocolKit kit(ProtocolKind protocol) {
    return kits.computeIfAbsent(protocol, ProtocolKit::find);
  }

  /** Returns what a replica last said of itself. */
  public Optional<ToClient.Status> status(int index) {
    return Optional.ofNullable(observer.latest().get(new ReplicaId(index)));
  }

  /** Returns the last slot that a replica has said it executed. */
  public long executed(int index) {
    return status(index).map(status -> status.executed().slot()).orElse(0L);
  }

  /** Returns whether a correct replica has said that it rolled back. */
  public boolean hasRolledBack() {
    return observer.hasRolledBack();
  }

  /** Returns whether a correct replica has said that it left view 0, in any epoch. */
  boolean hasChangedView() {
    return observer.hasChangedView();
  }

  /** Ends every fault. */
  public void heal() {
    network.setWeather(SimNetwork.Weather.CALM);
    network.setFilter(SimNetwork.Filter.ALL);
    correct().forEach(SimReplica::heal);
  }

  /** Runs until a condition holds, which it must within two simulated minutes. */
  public void await(String what, BooleanSupplier condition) {
    Violation.check(
        scheduler.runUntil(condition, PATIENCE_MILLIS),
        Violation.Property.LIVE,
        () -> "waited in vain until " + what + "; " + summary());
  }

  public Outcome await(SimClient.Pending call) {
    await("a call has ended", () -> call.outcome().isPresent());
    return call.outcome().orElseThrow();
  }

  /**
   * Runs until the replicas that are up have the same history and state, and have nothing left to
   * do.
   */
  public void awaitAgreement() {
    observer.latest().clear();
    await("the replicas agree", () -> {
      if (!observer.takeNews()) {
        return false;
      }
      Map<ReplicaId, ToClient.Status> latest = observer.latest();
      List<ToClient.Status> all = correctMembers().stream()
          .filter(SimReplica::isUp)
          .map(replica -> latest.get(replica.id()))
          .toList();
      return all.stream()
              .allMatch(status -> status != null
                  && status.active()
                  && !status.fetching()
                  && status.latest().equals(status.stored()))
          && all.stream()
                  .map(status -> List.of(status.executed(), status.stored()))
                  .distinct()
                  .count()
              == 1;
    });
    await(
        "every message is done with",
        () -> correct().stream().allMatch(replica -> replica.undone() == 0));
  }

  private SimReplica holder(PublicKeys some) {
    for (SimReplica replica : replicas) {
      if (replica.credentials().holds(some)) {
        return replica;
      }
    }
    throw new IllegalArgumentException("no machine has these keys");
  }

  private String summary() {
    StringBuilder text = new StringBuilder();
    if (epochs.number() > 0) {
      text.append("epoch %s runs %s with f=%s from slot %s. "
          .formatted(
              epochs.number(),
              Spelling.of(cluster().protocol()),
              cluster().f(),
              cluster().startSlot()));
    }
    observer
        .latest()
        .forEach((id, status) -> text.append("%s is %s view %s, at slot %s and checkpoint %s%s. "
            .formatted(
                id,
                status.active() ? "in" : "changing to",
                status.executed().view(),
                status.executed().slot(),
                status.stored().slot(),
                status.fetching() ? ", fetching" : "")));
    return text.toString().strip();
  }
}
