package dev.tagma.internal.sim.fault;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.sim.workload.Workload;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;

/**
 * The watchdogs of a {@code RandomRun}, which start proactive recoveries of correct and faulty
 * machines while the faults go on. Once a faulty machine has recovered, the fault injector chooses
 * another, so more than f replicas fail in the course of one run.
 */
public final class SimWatchdogs {
  private final Simulation sim;
  private final Scheduler scheduler;
  private final FaultInjector faultInjector;
  private final Workload workload;
  private final Set<RareEvent> events;
  private final BiConsumer<Principal, String> traceRecorder;
  /** The faulty machines whose recovery has begun and not yet been seen to end. */
  private final List<SimReplica> suspects = new ArrayList<>();

  /**
   * The machines that the previous call of {@link #act} counted as correct again. Another machine
   * becomes faulty only one call later. Otherwise a client could accept a result on the replies of
   * two replicas whose executions the oracle did not watch.
   */
  private List<SimReplica> justRecovered = List.of();

  public SimWatchdogs(
      Simulation sim,
      FaultInjector faultInjector,
      Workload workload,
      Set<RareEvent> events,
      BiConsumer<Principal, String> traceRecorder) {
    this.sim = sim;
    this.faultInjector = faultInjector;
    this.workload = workload;
    this.events = events;
    this.traceRecorder = traceRecorder;
    scheduler = sim.scheduler();
  }

  /**
   * Makes another machine faulty for each faulty one that has recovered, has the Byzantine replicas
   * send false renewal votes, and perhaps starts the recovery of a random machine.
   */
  public void act() {
    for (SimReplica machine : justRecovered) {
      List<SimReplica> victims = sim.correct().stream()
          .filter(each -> !faultInjector.countsAsFaulty(each)
              && !each.recovery().isDue()
              && !each.equals(machine))
          .toList();
      faultInjector.addMachines(victims, 1);
      recordIf(RareEvent.MORE_THAN_F_FAULTS, !victims.isEmpty());
    }
    justRecovered = markRecoveredCorrect();
    faultInjector.sendFalseRenewalVotes();
    SimReplica machine = scheduler.pick(sim.replicas());
    if (machine.recovery().isDue()) {
      return;
    }
    if (faultInjector.countsAsFaulty(machine)) {
      recoverFaulty(machine);
    } else if (scheduler.chance(0.3)) {
      traceRecorder.accept(machine.id(), "is to recover");
      machine.recoverWhenPeersAgree(scheduler.random().nextInt(1_500));
    }
  }

  /** Runs the healed cluster until every recovery has ended. */
  public void finish() {
    // By the end of this time, every replica that was waiting to stop for its recovery has stopped.
    scheduler.runFor(12_000);
    sim.await(
        "every recovery has ended",
        () -> sim.replicas().stream()
            .noneMatch(machine -> machine.recovery().isDue()
                && (suspects.contains(machine) || sim.correct().contains(machine))));
    markRecoveredCorrect();
    for (SimReplica machine : sim.replicas()) {
      recordIf(RareEvent.RECOVERY, !machine.recovery().reports().isEmpty());
      recordIf(RareEvent.REJOIN, machine.hasAskedToRejoin());
    }
  }

  /**
   * Removes a faulty machine's intruder, and restarts the machine for a recovery with a tampered
   * state.
   */
  private void recoverFaulty(SimReplica machine) {
    traceRecorder.accept(machine.id(), "is restarted by its watchdog");
    faultInjector.endFaultsOf(machine);
    suspects.add(machine);
    machine.build().setService(() -> workload.service(false));
    machine.tamperWithState();
    machine.recovery().markDue(true);
    machine.heal();
  }

  private List<SimReplica> markRecoveredCorrect() {
    List<SimReplica> recovered =
        suspects.stream().filter(machine -> !machine.recovery().isDue()).toList();
    suspects.removeAll(recovered);
    for (SimReplica machine : recovered) {
      traceRecorder.accept(machine.id(), "is correct again");
      faultInjector.markCorrect(machine);
    }
    return recovered;
  }

  private void recordIf(RareEvent event, boolean happened) {
    if (happened) {
      events.add(event);
    }
  }
}
