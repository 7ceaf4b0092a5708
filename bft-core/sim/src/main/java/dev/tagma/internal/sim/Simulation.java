package dev.tagma.internal.sim;

import dev.tagma.Service;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ToClient;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;

/**
 * A simulated cluster. It does nothing until its scheduler is run, and then the same for the same
 * seed.
 */
public final class Simulation {
  private static final long PATIENCE_MILLIS = 60_000;

  private final Scheduler scheduler;
  private final SimKeys keys;
  private final SimNetwork network;
  private final List<SimReplica> replicas;
  private final Observer observer;

  /** Makes a cluster whose replicas have not started. */
  public Simulation(Scheduler scheduler, SimKeys keys, Service service) {
    this.scheduler = scheduler;
    this.keys = keys;
    network = new SimNetwork(scheduler, keys.cluster());
    replicas = keys.cluster().replicas().stream()
        .map(id -> new SimReplica(id, keys, scheduler, network, service))
        .toList();
    observer = new Observer(scheduler);
    network.join(SimKeys.READER, observer);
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

  public List<SimReplica> replicas() {
    return replicas;
  }

  public SimReplica replica(int index) {
    return replicas.get(index);
  }

  public SimClient newClient(ClientId identity, long timeoutMillis) {
    return new SimClient(identity, keys, scheduler, network, timeoutMillis);
  }

  /** Returns what a replica last said of itself. */
  public Optional<ToClient.Status> status(int index) {
    return Optional.ofNullable(observer.latest().get(new ReplicaId(index)));
  }

  /** Returns the last slot that a replica has said it executed. */
  public long executed(int index) {
    return status(index).map(status -> status.executed().slot()).orElse(0L);
  }

  /** Ends every fault. */
  public void heal() {
    network.setWeather(SimNetwork.Weather.CALM);
    network.setFilter(SimNetwork.Filter.ALL);
    replicas.forEach(SimReplica::heal);
  }

  /** Runs until a condition holds, which it must within a simulated minute. */
  public void await(String what, BooleanSupplier condition) {
    Violation.check(
        scheduler.runUntil(condition, PATIENCE_MILLIS),
        Violation.Property.LIVE,
        () -> "waited in vain until " + what + "; " + observer.latest());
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
      List<Optional<ToClient.Status>> all = replicas.stream()
          .filter(SimReplica::isUp)
          .map(replica -> status(replica.id().index()))
          .distinct()
          .toList();
      return all.size() == 1 && all.get(0).isPresent();
    });
    await(
        "every message is done with",
        () -> replicas.stream().allMatch(replica -> replica.undone() == 0));
  }
}
