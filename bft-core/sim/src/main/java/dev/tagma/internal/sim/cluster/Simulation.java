package dev.tagma.internal.sim.cluster;

import dev.tagma.Service;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ProtocolLoader;
import dev.tagma.internal.replica.env.VouchingThresholds;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.MachineCredentials;
import dev.tagma.internal.sim.network.SimEndpoint;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.yaml.EnumNames;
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
 * A simulated cluster: its machines, clients, network and epochs. Nothing happens until its
 * scheduler is run, and the same seed always gives the same run.
 */
public final class Simulation {
  private static final long AWAIT_LIMIT_MILLIS = 120_000;

  private final Scheduler scheduler;
  private final SimKeys keys;
  private final SimNetwork network;
  private final List<SimReplica> replicas = new ArrayList<>();
  /** The machines that count as faulty, whose behaviour is not checked. */
  private final Set<SimReplica> faulty = new HashSet<>();

  private final List<SimClient> clients = new ArrayList<>();
  private final List<Consumer<ClusterConfig>> epochListeners = new ArrayList<>();
  private final Map<ProtocolKind, Protocol.Factory> factories = new EnumMap<>(ProtocolKind.class);
  private final Map<ProtocolKind, ProtocolKit> kits = new EnumMap<>(ProtocolKind.class);
  private final Supplier<Service> service;
  private final StatusChecker statusChecker;
  private final long timeoutMillis;
  private EpochChain epochs;
  private VouchingThresholds vouching = VouchingThresholds.DEFAULT;

  /** Makes a cluster whose replicas have not started. */
  public Simulation(
      Scheduler scheduler, SimKeys keys, long timeoutMillis, Supplier<Service> service) {
    this.timeoutMillis = timeoutMillis;
    this.scheduler = scheduler;
    this.keys = keys;
    this.service = service;
    epochs = EpochChain.of(keys.cluster());
    network = new SimNetwork(scheduler);
    statusChecker = new StatusChecker(this);
    keys.cluster()
        .members()
        .forEach(member -> addMachine(member.id(), member.address(), member.keys()));
    onEpoch(next -> statusChecker.onEpoch());
    joinEveryEpoch(SimKeys.READER, statusChecker);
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

  /** Returns the epochs up to the latest that any process knows of. */
  public EpochChain epochs() {
    return epochs;
  }

  /**
   * Returns the latest configuration. All replica ids that this class takes refer to that
   * configuration.
   */
  public ClusterConfig cluster() {
    return epochs.current();
  }

  public Keyring keyring(Principal member) {
    return keys.keyring(cluster(), member);
  }

  /**
   * Adds a listener that gets the configuration of each new epoch, before any process enters that
   * epoch.
   */
  public void onEpoch(Consumer<ClusterConfig> listener) {
    epochListeners.add(listener);
  }

  /**
   * Records epochs whose certificates some process has verified, and checks that they agree with
   * the epochs known so far.
   */
  void onEpochsProven(EpochChain proven) {
    long common = Math.min(proven.number(), epochs.number());
    ViolationError.check(
        proven.configAt(common).equals(epochs.configAt(common)),
        ViolationError.Property.AGREE,
        () -> "there are two epochs " + common);
    if (proven.number() > common) {
      epochs = proven;
      epochListeners.forEach(listener -> listener.accept(proven.current()));
    }
  }

  /**
   * Returns every machine that the cluster has ever had, except for the twins that intruders run.
   */
  public List<SimReplica> replicas() {
    return List.copyOf(replicas);
  }

  /** Returns the machine that is the member with the given replica id in the latest epoch. */
  public SimReplica replica(int index) {
    return machineWithKeys(cluster().member(new ReplicaId(index)).keys());
  }

  /**
   * Returns the machines that do not count as faulty and have not left the cluster. They may be
   * down.
   */
  public List<SimReplica> correct() {
    return replicas.stream()
        .filter(each -> !faulty.contains(each) && !each.hasLeftCluster())
        .toList();
  }

  /** Returns the correct machines that are members in the latest epoch. */
  public List<SimReplica> correctMembers() {
    return correct().stream().filter(each -> each.isMemberOf(cluster())).toList();
  }

  /**
   * Returns whether a correct machine has the keys that the latest epoch names for a replica id. If
   * no machine has those keys, they are an intruder's.
   */
  public boolean isCorrect(ReplicaId id) {
    return replicas.stream()
        .anyMatch(
            each -> each.id().equals(id) && each.isMemberOf(cluster()) && !faulty.contains(each));
  }

  public boolean isCorrect(SimEndpoint endpoint) {
    return endpoint.principal() instanceof ClientId client
        ? !client.equals(SimKeys.FAULTY_CLIENT) && !client.equals(SimKeys.FAULTY_ADMIN)
        : !faulty.contains(machineWithKeys(endpoint.keys()));
  }

  /**
   * Stops a replica, and counts it as faulty from now on. An intruder or a script may go on in its
   * name.
   */
  public void stopAsFaulty(SimReplica replica) {
    replica.kill();
    faulty.add(replica);
    if (replica.isMemberOf(cluster())) {
      statusChecker.latest().remove(replica.id());
    }
  }

  /**
   * Counts a machine as correct again, and restarts it with the service whose executions are
   * checked.
   */
  public void restartAsCorrect(SimReplica replica) {
    faulty.remove(replica);
    replica.build().setService(service);
    replica.kill();
    replica.heal();
  }

  /** Returns the highest view in the latest statuses of the correct replicas. */
  public long highestView() {
    return statusChecker.latest().values().stream()
        .mapToLong(status -> status.executed().view())
        .max()
        .orElse(0);
  }

  /**
   * Returns the highest executed slot in the latest statuses of the correct replicas, and at least
   * the slot at which the previous epoch ended.
   */
  public long highestSlot() {
    return statusChecker.latest().values().stream()
        .mapToLong(status -> status.executed().slot())
        .reduce(cluster().startSlot(), Math::max);
  }

  public SimReplica addMachine(ReplicaId id, Address address, PublicKeys first) {
    SimReplica machine = new SimReplica(
        this, new MachineCredentials(id, address, first, epochs.number()), epochs, service);
    replicas.add(machine);
    return machine;
  }

  public SimClient newClient(ClientId identity, long timeoutMillis) {
    SimClient client = new SimClient(this, identity, epochs, timeoutMillis);
    clients.add(client);
    return client;
  }

  public List<SimClient> clients() {
    return clients;
  }

  /**
   * Connects a process to the network in the latest epoch. The process does not follow the cluster
   * into later epochs.
   */
  public SimNetwork.Node join(Principal identity, Receiver receiver) {
    return network.join(SimEndpoint.of(identity, epochs), receiver);
  }

  /**
   * Connects a client process that is moved into each new epoch as soon as any process knows of it.
   * It never passes epoch certificates on, so it helps no other process to catch up.
   */
  public void joinEveryEpoch(ClientId identity, Receiver receiver) {
    Deque<SimNetwork.Node> node = new ArrayDeque<>(List.of(join(identity, receiver)));
    onEpoch(next -> {
      node.remove().leave();
      node.add(join(identity, receiver));
    });
  }

  /** Sets when the replicas that start from now on turn to vouching. */
  public void setVouching(VouchingThresholds thresholds) {
    vouching = thresholds;
  }

  /**
   * In half of all runs, has the primary use vouching for one or two envelopes. The few clients of
   * a run never make enough load for the default thresholds.
   */
  public void lowerVouchingThresholdsAtRandom() {
    if (scheduler.chance(0.5)) {
      setVouching(new VouchingThresholds(1, scheduler.random().nextInt(1, 3), 5_000));
    }
  }

  VouchingThresholds vouching() {
    return vouching;
  }

  long timeoutMillis() {
    return timeoutMillis;
  }

  public Protocol.Factory factory(ProtocolKind protocol) {
    return factories.computeIfAbsent(protocol, ProtocolLoader::find);
  }

  public ProtocolKit kit(ProtocolKind protocol) {
    return kits.computeIfAbsent(protocol, ProtocolKit::find);
  }

  /** Returns the latest status that a correct replica has reported in this epoch, if any. */
  public Optional<ToClient.Status> status(int index) {
    return Optional.ofNullable(statusChecker.latest().get(new ReplicaId(index)));
  }

  /** Returns the last executed slot in a replica's latest status, or 0 if there is no status. */
  public long executed(int index) {
    return status(index).map(status -> status.executed().slot()).orElse(0L);
  }

  /** Returns whether any correct replica has reported a rollback. */
  public boolean hasRolledBack() {
    return statusChecker.hasRolledBack();
  }

  /** Returns whether any correct replica has reported a view above 0, in any epoch. */
  public boolean hasChangedView() {
    return statusChecker.hasChangedView();
  }

  /**
   * Ends the faults of the network and of all correct machines, and starts the correct machines
   * that are down.
   */
  public void heal() {
    network.setConditions(SimNetwork.Conditions.HEALTHY);
    network.setFilter(SimNetwork.Filter.ALL);
    correct().forEach(SimReplica::heal);
  }

  /**
   * Runs the simulation until a condition holds, and fails the run if that takes more than two
   * simulated minutes.
   *
   * @param what the condition in words, for the failure's message
   */
  public void await(String what, BooleanSupplier condition) {
    ViolationError.check(
        scheduler.runUntil(condition, AWAIT_LIMIT_MILLIS),
        ViolationError.Property.LIVE,
        () -> "waited in vain until " + what + "; " + summary());
  }

  public CallOutcome await(SimClient.SimCall call) {
    await("a call has ended", () -> call.outcome().isPresent());
    return call.outcome().orElseThrow();
  }

  /**
   * Runs the simulation until all correct members that are up have the same history and stored
   * checkpoint, and have processed every message that they received.
   */
  public void awaitAgreement() {
    statusChecker.latest().clear();
    await("the replicas agree", () -> {
      if (!statusChecker.checkAndClearNewStatus()) {
        return false;
      }
      Map<ReplicaId, ToClient.Status> latest = statusChecker.latest();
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
        () -> correct().stream().allMatch(replica -> replica.unprocessed() == 0));
  }

  private SimReplica machineWithKeys(PublicKeys wanted) {
    for (SimReplica replica : replicas) {
      if (replica.credentials().hasHad(wanted)) {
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
              EnumNames.of(cluster().protocol()),
              cluster().f(),
              cluster().startSlot()));
    }
    statusChecker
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
