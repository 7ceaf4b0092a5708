package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Principal;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;

/**
 * Recovers a random run's machines, correct and faulty ones alike, while the faults go on. Once a
 * faulty one has recovered the saboteur chooses another, so that more than f fail in one run.
 */
final class Watchdogs {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final Saboteur saboteur;
  private final Workload workload;
  private final Set<RandomRun.Event> events;
  private final BiConsumer<Principal, String> notes;
  private final List<SimReplica> suspects = new ArrayList<>();

  /**
   * Those that were counted as correct again at the last step. The next fault waits for one step,
   * or a call could complete on replies of two replicas whose executions the oracle did not watch.
   */
  private List<SimReplica> released = List.of();

  Watchdogs(
      Simulation sim,
      Saboteur saboteur,
      Workload workload,
      Set<RandomRun.Event> events,
      BiConsumer<Principal, String> notes) {
    this.sim = sim;
    this.saboteur = saboteur;
    this.workload = workload;
    this.events = events;
    this.notes = notes;
    scheduler = sim.scheduler();
  }

  void act() {
    for (SimReplica machine : released) {
      List<SimReplica> victims = sim.correct().stream()
          .filter(each ->
              !saboteur.hasChosen(each) && !each.recovery().isDue() && !each.equals(machine))
          .toList();
      saboteur.adopt(victims, 1);
      count(RandomRun.Event.MORE_THAN_F_FAULTS, !victims.isEmpty());
    }
    released = releaseRecovered();
    saboteur.meddle();
    SimReplica machine = scheduler.pick(sim.replicas());
    if (machine.recovery().isDue()) {
      return;
    }
    if (saboteur.hasChosen(machine)) {
      evict(machine);
    } else if (scheduler.chance(0.3)) {
      notes.accept(machine.id(), "is to recover");
      machine.recoverInTurn(scheduler.random().nextInt(1_500));
    }
  }

  /** Runs a healed cluster until every recovery has ended. */
  void finish() {
    // Those that wait for their turn have it by then.
    scheduler.runFor(12_000);
    sim.await(
        "every recovery has ended",
        () -> sim.replicas().stream()
            .noneMatch(machine -> machine.recovery().isDue()
                && (suspects.contains(machine) || sim.correct().contains(machine))));
    releaseRecovered();
    for (SimReplica machine : sim.replicas()) {
      count(RandomRun.Event.RECOVERY, !machine.recovery().reports().isEmpty());
      count(RandomRun.Event.PETITION, machine.recovery().hasPetitioned());
    }
  }

  private void evict(SimReplica machine) {
    notes.accept(machine.id(), "is restarted by its watchdog");
    saboteur.evict(machine);
    suspects.add(machine);
    machine.software().setService(() -> workload.service(false));
    machine.tamperWithState();
    machine.recovery().markDue(true);
    machine.heal();
  }

  private List<SimReplica> releaseRecovered() {
    List<SimReplica> recovered =
        suspects.stream().filter(machine -> !machine.recovery().isDue()).toList();
    suspects.removeAll(recovered);
    for (SimReplica machine : recovered) {
      notes.accept(machine.id(), "is correct again");
      saboteur.release(machine);
    }
    return recovered;
  }

  private void count(RandomRun.Event event, boolean happened) {
    if (happened) {
      events.add(event);
    }
  }
}
