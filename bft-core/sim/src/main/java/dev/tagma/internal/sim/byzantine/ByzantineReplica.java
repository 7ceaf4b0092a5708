package dev.tagma.internal.sim.byzantine;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.TrustedCounter;
import dev.tagma.internal.replica.peer.Complaint;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.network.MachineCredentials;
import dev.tagma.internal.sim.protocol.ProtocolKit;
import dev.tagma.internal.usig.Usig;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;

/**
 * A replica that an intruder runs with the replica's real keys. It consists of one or two
 * processes, called twins, which share the identity and the trusted counter and divide the peers
 * between them.
 *
 * <p>Each twin runs the real replica code, but forges both the protocol's messages and all others.
 * It restarts with an empty disk when it fails, and at random. Each twin enters later epochs on its
 * own, so one may still send messages in an old epoch.
 */
public final class ByzantineReplica {
  /** A trusted counter in the intruder's hands, with the messages that it has certified. */
  private record StolenCounter(Usig usig, List<Encodable> certified) {}

  private final Simulation sim;
  private final Scheduler scheduler;
  private final MachineCredentials credentials;
  /** For each epoch, the function that starts a twin's Byzantine protocol. */
  private final Map<Long, BiFunction<Host, TrustedCounter, Protocol<?>>> protocols =
      new HashMap<>();
  /** The intruder's counters, by the key that the configuration pins for each. */
  private final Map<Bytes, StolenCounter> counters = new HashMap<>();

  private final Supplier<Service> service;
  private final MessageMutator mutator;

  /** Changes the host of each twin's protocol. */
  private final UnaryOperator<Host> hostWrapper;

  private final List<SimReplica> twins = new ArrayList<>();
  /** The index of the twin that each peer connects to. */
  private final Map<Principal, Integer> twinIndexByPeer = new HashMap<>();

  public ByzantineReplica(Simulation sim, SimReplica machine, Supplier<Service> service) {
    this.sim = sim;
    this.service = service;
    credentials = machine.credentials();
    scheduler = sim.scheduler();
    mutator = new MessageMutator(
        scheduler,
        () -> credentials.isMemberOf(sim.cluster())
            ? Optional.of(sim.keyring(credentials.id()))
            : Optional.empty());
    hostWrapper = scheduler.chance(0.4)
        ? new VouchForger(scheduler, mutator)::wrap
        : UnaryOperator.identity();
    if (sim.cluster().members().get(0).usig().backend() != UsigBackend.NONSECURE) {
      counters.put(
          sim.cluster().member(machine.id()).usig().key(),
          new StolenCounter(machine.externalCounter(), new ArrayList<>()));
    }
    for (int i = scheduler.random().nextInt(1, 3); i > 0; i--) {
      twins.add(newTwin(twins.size(), machine.epochs()));
    }
    twins.forEach(SimReplica::start);
  }

  /**
   * Makes one random change: divides the peers anew, restarts a twin, sets the twins' clocks,
   * complains about a view, or changes how messages are falsified.
   */
  public void varyBehaviour(long view) {
    switch (scheduler.random().nextInt(8)) {
      case 0, 1 -> {
        twinIndexByPeer.clear();
        twins.forEach(SimReplica::resetConnections);
      }
      case 2 -> replaceTwin(scheduler.random().nextInt(twins.size()));
      case 3 ->
        twins.forEach(twin -> twin.forceTimeError(
            scheduler.chance(0.5) ? 0 : scheduler.random().nextLong(-3_600_000, 3_600_000)));
      case 4, 5 -> complain(view + (scheduler.chance(0.1) ? 1_000 : 0));
      default -> mutator.varyBehaviour(sim.cluster().keys().keySet());
    }
  }

  public boolean controls(SimReplica machine) {
    return credentials.equals(machine.credentials());
  }

  /**
   * Sends a false renewal vote for a random replica. The vote approves keys that the intruder has
   * made, gives false counter values, and lists all replicas as missing.
   */
  public void sendFalseRenewalVote() {
    ClusterConfig cluster = sim.cluster();
    if (credentials.isMemberOf(cluster)) {
      mutator.sendToMostPeers(new PeerMessage.RenewalVoted(new RenewalVote(
              scheduler.pick(cluster.replicas()),
              Optional.of(new KeyRenewal(sim.keys().newKeys(), Integer.MAX_VALUE)),
              sim.highestSlot() + scheduler.random().nextInt(200),
              cluster.replicas().stream()
                  .map(unused -> scheduler.pick(List.of(0L, 1L, 1_000L)))
                  .toList(),
              cluster.replicas())
          .sign(sim.keyring(credentials.id()), credentials.id())));
    }
  }

  /** Ends all twins for good, so that the replica is silent from now on. */
  public void stop() {
    twins.forEach(SimReplica::kill);
    twins.clear();
  }

  private void complain(long view) {
    if (credentials.isMemberOf(sim.cluster())) {
      mutator.sendToMostPeers(new PeerMessage.Complained(
          List.of(Complaint.sign(sim.keyring(credentials.id()), credentials.id(), view))));
    }
  }

  private BiFunction<Host, TrustedCounter, Protocol<?>> byzantineProtocol(Keyring keyring) {
    ClusterConfig cluster = keyring.cluster();
    ReplicaId id = credentials.id();
    StolenCounter counter = counters.computeIfAbsent(
        cluster.member(id).usig().key(),
        unused -> new StolenCounter(sim.keys().usig(cluster, id, 0), new ArrayList<>()));
    return sim.kit(cluster.protocol())
        .makeByzantine(
            sim.factory(cluster.protocol()),
            new ProtocolKit.StolenCredentials(
                id, keyring, counter.usig(), counter.certified(), scheduler));
  }

  private SimReplica newTwin(int twinIndex, EpochChain epochs) {
    SimReplica twin = new SimReplica(sim, credentials, epochs, service);
    twin.build()
        .useByzantineProtocol((host, counter) -> protocols
            .computeIfAbsent(host.cluster().epoch(), unused -> byzantineProtocol(host.keyring()))
            .apply(hostWrapper.apply(host), counter));
    twin.build()
        .wrapNetwork(
            mutator::wrap,
            peer -> twinIndexByPeer.computeIfAbsent(
                    peer, unused -> scheduler.random().nextInt(twins.size()))
                == twinIndex);
    twin.setFailureHandler(failure -> {
      twin.kill();
      scheduler.after(200_000, () -> {
        if (twins.contains(twin)) {
          replaceTwin(twinIndex);
        }
      });
    });
    return twin;
  }

  private void replaceTwin(int twinIndex) {
    twins.get(twinIndex).kill();
    twins.set(twinIndex, newTwin(twinIndex, twins.get(twinIndex).epochs()));
    twins.get(twinIndex).start();
  }
}
