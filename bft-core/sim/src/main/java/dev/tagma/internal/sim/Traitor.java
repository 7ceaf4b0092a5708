package dev.tagma.internal.sim;

import dev.tagma.Service;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.server.Protocols;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A replica that an intruder runs, with its real keys. It is one process or a pair of twins, which
 * share the USIG and divide the peers between them. Each runs the real code, lies in the protocol's
 * messages and in all others, and starts again from an empty disk when it has confused itself or
 * feels like it.
 */
final class Traitor {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final ReplicaId id;
  private final Function<Host, Protocol<?>> protocol;
  private final Supplier<Service> service;
  private final Liar liar;
  private final List<SimReplica> twins = new ArrayList<>();
  private final Map<Principal, Integer> sides = new HashMap<>();

  Traitor(Simulation sim, ReplicaId id, ProtocolKit kit, Supplier<Service> service) {
    this.sim = sim;
    this.id = id;
    this.service = service;
    scheduler = sim.scheduler();
    Keyring keyring = sim.keys().keyring(id);
    protocol = kit.corrupt(
        Protocols.find(sim.keys().cluster().protocol()),
        new ProtocolKit.Loot(id, keyring, sim.keys().usig(id, 0), scheduler));
    liar = new Liar(id, keyring, scheduler);
    for (int i = scheduler.random().nextInt(1, 3); i > 0; i--) {
      twins.add(spawn(twins.size()));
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
        twins.forEach(twin -> twin.setSkew(
            scheduler.chance(0.5) ? 0 : scheduler.random().nextLong(-3_600_000, 3_600_000)));
      case 4, 5 -> liar.complain(view + (scheduler.chance(0.1) ? 1_000 : 0));
      default -> liar.changeHabits(sim.keys().cluster().keys().keySet());
    }
  }

  /** Falls silent for good. */
  void leave() {
    twins.forEach(SimReplica::kill);
    twins.clear();
  }

  private SimReplica spawn(int side) {
    SimReplica twin = sim.newMachine(id, service);
    twin.corrupt(protocol);
    twin.disguise(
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
    twins.set(side, spawn(side));
    twins.get(side).start();
  }
}
