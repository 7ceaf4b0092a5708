package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.Complaint;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.usig.Usig;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A replica that an intruder runs, with its real keys. It is one process or a pair of twins, which
 * share the USIG and divide the peers between them. Each runs the real code, lies in the protocol's
 * messages and in all others, and starts again from an empty disk when it has confused itself or
 * feels like it. Each goes on to a later epoch by itself, so one may speak in the old epoch still.
 */
final class Traitor {
  private record Counter(Usig usig, List<Encodable> certified) {}

  private final Simulation sim;
  private final Scheduler scheduler;
  private final Credentials credentials;
  private final Map<Long, Function<Host, Protocol<?>>> protocols = new HashMap<>();
  private final Map<Bytes, Counter> counters = new HashMap<>();
  private final Supplier<Service> service;
  private final Liar liar;
  private final List<SimReplica> twins = new ArrayList<>();
  private final Map<Principal, Integer> sides = new HashMap<>();

  Traitor(Simulation sim, SimReplica machine, Supplier<Service> service) {
    this.sim = sim;
    this.service = service;
    credentials = machine.credentials();
    scheduler = sim.scheduler();
    liar = new Liar(scheduler);
    if (sim.cluster().members().get(0).usig().backend() != UsigBackend.NONSECURE) {
      counters.put(
          sim.cluster().member(machine.id()).usig().key(),
          new Counter(machine.counter(), new ArrayList<>()));
    }
    for (int i = scheduler.random().nextInt(1, 3); i > 0; i--) {
      twins.add(spawn(twins.size(), machine.epochs()));
    }
    twins.forEach(SimReplica::start);
  }

  /** Changes its ways. */
  void scheme(long view) {
    switch (scheduler.random().nextInt(8)) {
      case 0, 1 -> {
        sides.clear();
        twins.forEach(SimReplica::resetConnections);
      }
      case 2 -> replace(scheduler.random().nextInt(twins.size()));
      case 3 ->
        twins.forEach(twin -> twin.forceTimeError(
            scheduler.chance(0.5) ? 0 : scheduler.random().nextLong(-3_600_000, 3_600_000)));
      case 4, 5 -> complain(view + (scheduler.chance(0.1) ? 1_000 : 0));
      default -> liar.changeHabits(sim.cluster().keys().keySet());
    }
  }

  boolean holds(SimReplica machine) {
    return credentials.equals(machine.credentials());
  }

  /**
   * Consents to keys of its own making for any replica, with false counter values, and says that
   * all are missing.
   */
  void meddle() {
    Cluster cluster = sim.cluster();
    if (credentials.hasSeat(cluster)) {
      liar.tell(new PeerMessage.Consented(new Consent(
              scheduler.pick(cluster.replicas()),
              Optional.of(new Renewal(sim.keys().newKeys(), Integer.MAX_VALUE)),
              sim.highestSlot() + scheduler.random().nextInt(200),
              cluster.replicas().stream()
                  .map(unused -> scheduler.pick(List.of(0L, 1L, 1_000L)))
                  .toList(),
              cluster.replicas())
          .sign(sim.keyring(credentials.id()), credentials.id())));
    }
  }

  /** Falls silent for good. */
  void leave() {
    twins.forEach(SimReplica::kill);
    twins.clear();
  }

  private void complain(long view) {
    if (credentials.hasSeat(sim.cluster())) {
      liar.tell(new PeerMessage.Complained(
          List.of(Complaint.sign(sim.keyring(credentials.id()), credentials.id(), view))));
    }
  }

  private Function<Host, Protocol<?>> corrupt(Keyring keyring) {
    Cluster cluster = keyring.cluster();
    ReplicaId id = credentials.id();
    Counter counter = counters.computeIfAbsent(
        cluster.member(id).usig().key(),
        unused -> new Counter(sim.keys().usig(cluster, id, 0), new ArrayList<>()));
    return sim.kit(cluster.protocol())
        .corrupt(
            sim.factory(cluster.protocol()),
            new ProtocolKit.Loot(id, keyring, counter.usig(), counter.certified(), scheduler));
  }

  private SimReplica spawn(int side, Epochs epochs) {
    SimReplica twin = new SimReplica(sim, credentials, epochs, service);
    twin.software()
        .corrupt(host -> protocols
            .computeIfAbsent(host.cluster().epoch(), unused -> corrupt(host.keyring()))
            .apply(host));
    twin.software()
        .disguise(
            liar::wrap,
            peer -> sides.computeIfAbsent(peer, unused -> scheduler.random().nextInt(twins.size()))
                == side);
    twin.onHalt(failure -> {
      twin.kill();
      scheduler.after(200_000, () -> {
        if (twins.contains(twin)) {
          replace(side);
        }
      });
    });
    return twin;
  }

  private void replace(int side) {
    twins.get(side).kill();
    twins.set(side, spawn(side, twins.get(side).epochs()));
    twins.get(side).start();
  }
}
