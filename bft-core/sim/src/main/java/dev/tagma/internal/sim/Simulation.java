package dev.tagma.internal.sim;

import dev.tagma.Service;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ToClient;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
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
  private final List<SimReplica> replicas;
  private final List<SimReplica> correct;
  private final Observer observer;
  private final long timeoutMillis;

  /** Makes a cluster whose replicas have not started. */
  public Simulation(
      Scheduler scheduler, SimKeys keys, long timeoutMillis, Supplier<Service> service) {
    this.timeoutMillis = timeoutMillis;
    this.scheduler = scheduler;
    this.keys = keys;
    network = new SimNetwork(scheduler, keys.cluster());

    replicas =
        keys.cluster().replicas().stream().map(id -> newMachine(id, service)).toList();
    correct = new ArrayList<>(replicas);
    observer = new Observer(scheduler, keys.cluster(), this::isCorrect);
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

  /** Returns the replicas that have not been written off. */
  public List<SimReplica> correct() {
    return List.copyOf(correct);
  }

  public boolean isCorrect(ReplicaId id) {
    return correct.contains(replica(id.index()));
  }

  /** Stops a replica for good, and counts it as faulty. Something else may go on in its name. */
  public void writeOff(SimReplica replica) {
    replica.kill();
    correct.remove(replica);
    observer.latest().remove(replica.id());
  }

  /** Returns the highest view that a correct replica has said it is in. */
  public long highestView() {
    return observer.latest().values().stream()
        .mapToLong(status -> status.executed().view())
        .max()
        .orElse(0);
  }

  SimReplica newMachine(ReplicaId id, Supplier<Service> service) {
    return new SimReplica(id, keys, scheduler, network, timeoutMillis, service);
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

  /** Returns whether a correct replica has said that it rolled back. */
  public boolean hasRolledBack() {
    return observer.hasRolledBack();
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
      List<ToClient.Status> all = correct.stream()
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
        () -> correct.stream().allMatch(replica -> replica.undone() == 0));
  }

  private String summary() {
    StringBuilder text = new StringBuilder();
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
