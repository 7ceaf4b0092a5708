package dev.tagma.internal.sim.fault;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.byzantine.ByzantineReplica;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.sim.storage.SimDisk;
import dev.tagma.internal.sim.workload.Workload;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Injects random faults into a simulated cluster. Any replica may suffer benign faults: it may
 * crash, pause, fill its disk or be cut off from the network.
 *
 * <p>In each epoch at most f replicas count as faulty, and only they may be Byzantine, or lose
 * their log or their state. Losing the state counts, because a faulty replica may hold the only
 * other copy.
 */
public final class FaultInjector {
  /**
   * Matches the messages with which a replica stops when its stream cannot go on from an epoch's
   * start value.
   */
  private static final Pattern BROKEN_STREAM_MESSAGE = Pattern.compile(
      "wait for this replica's message|the trusted counter is at|hold this replica's message");

  private final Simulation sim;
  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final BiConsumer<Principal, String> traceRecorder;
  private final Workload workload;
  /** The machines that count against f. */
  private final Set<SimReplica> countedFaulty = new HashSet<>();

  private final List<ByzantineReplica> byzantineReplicas = new ArrayList<>();
  /** The faulty machines whose state is damaged or deleted from time to time. */
  private final List<SimReplica> stateDamageVictims = new ArrayList<>();
  /** The faulty machines whose log is to be damaged, once each. */
  private final List<SimReplica> logDamageVictims = new ArrayList<>();

  /** The replicas in a long outage. The restart that follows an ordinary crash leaves them down. */
  private final Set<SimReplica> inLongOutage = new HashSet<>();

  private final Set<SimReplica> withDamagedLog = new HashSet<>();
  /** The faulty machines that have stopped themselves for good. */
  private final Set<SimReplica> stopped = new HashSet<>();

  /**
   * The faulty machines that did not answer an admin's poll and kept their counters. An epoch may
   * give such a counter a start value that only other replicas reported.
   */
  private final Set<SimReplica> silentAtReconfiguration = new HashSet<>();

  private final Set<RareEvent> events;
  private boolean benignFaultsOnly;
  private boolean faultsEnded;

  public FaultInjector(
      Simulation sim,
      Workload workload,
      Set<RareEvent> events,
      BiConsumer<Principal, String> traceRecorder) {
    this.sim = sim;
    this.workload = workload;
    this.events = events;
    this.traceRecorder = traceRecorder;
    scheduler = sim.scheduler();
    random = scheduler.random();
  }

  /**
   * Takes charge of the given machines' failures, and chooses up to {@code faultyCount} of them to
   * count as faulty. Each of those becomes Byzantine (70%), or will have its state damaged (15%) or
   * its log damaged (15%).
   */
  public void addMachines(List<SimReplica> machines, int faultyCount) {
    machines.forEach(
        replica -> replica.setFailureHandler(failure -> onReplicaFailure(replica, failure)));
    List<SimReplica> candidates = new ArrayList<>(machines);
    for (int i = 0; i < faultyCount && !benignFaultsOnly && !candidates.isEmpty(); i++) {
      SimReplica victim =
          candidates.remove(scheduler.chance(0.3) ? 0 : random.nextInt(candidates.size()));
      countedFaulty.add(victim);
      int faultKind = random.nextInt(20);
      if (faultKind < 14) {
        sim.stopAsFaulty(victim);
        byzantineReplicas.add(new ByzantineReplica(sim, victim, () -> workload.service(false)));
        events.add(RareEvent.BYZANTINE_REPLICA);
        traceRecorder.accept(victim.id(), "is Byzantine");
      } else {
        (faultKind < 17 ? stateDamageVictims : logDamageVictims).add(victim);
      }
    }
  }

  /**
   * Stops a faulty machine, and ends its intruder's processes and any damage that was planned for
   * it. The machine still counts against f until {@link #markCorrect} is called.
   */
  void endFaultsOf(SimReplica machine) {
    byzantineReplicas.stream()
        .filter(byzantine -> byzantine.controls(machine))
        .forEach(ByzantineReplica::stop);
    byzantineReplicas.removeIf(byzantine -> byzantine.controls(machine));
    Stream.of(stateDamageVictims, logDamageVictims, withDamagedLog, stopped, inLongOutage)
        .forEach(group -> group.remove(machine));
    sim.stopAsFaulty(machine);
  }

  /** Restarts a machine that has recovered, and no longer counts it against f. */
  void markCorrect(SimReplica machine) {
    countedFaulty.remove(machine);
    silentAtReconfiguration.remove(machine);
    sim.restartAsCorrect(machine);
  }

  void sendFalseRenewalVotes() {
    byzantineReplicas.forEach(ByzantineReplica::sendFalseRenewalVote);
  }

  /** Returns whether a machine counts against f. */
  boolean countsAsFaulty(SimReplica machine) {
    return countedFaulty.contains(machine);
  }

  /** Returns whether the replica with an id in the latest epoch counts against f. */
  boolean countsAsFaulty(ReplicaId id) {
    return !sim.isCorrect(id) || countsAsFaulty(sim.replica(id.index()));
  }

  /** Returns whether an intruder runs the replica with an id in the latest epoch. */
  boolean isByzantine(ReplicaId id) {
    return sim.replicas().stream()
        .filter(machine -> machine.id().equals(id) && machine.isMemberOf(sim.cluster()))
        .anyMatch(machine -> byzantineReplicas.stream().anyMatch(each -> each.controls(machine)));
  }

  /** Cuts the primary off from the other replicas, unless the faults have ended. */
  void isolatePrimary() {
    if (!faultsEnded) {
      isolateSuccessivePrimaries(1);
    }
  }

  /**
   * Returns whether a machine has stopped itself for good. No intruder runs in the name of such a
   * machine.
   */
  boolean hasStopped(SimReplica machine) {
    return stopped.contains(machine);
  }

  /**
   * Chooses no machine as faulty from now on, which leaves only benign faults such as crashes and
   * network failures.
   */
  public void limitToBenignFaults() {
    benignFaultsOnly = true;
  }

  /**
   * Records that a faulty machine keeps its counter without having answered an admin's poll. It may
   * then stop without failing the run, since other replicas may have reported a wrong start value
   * for it.
   */
  void onSilentAtReconfiguration(SimReplica machine) {
    silentAtReconfiguration.add(machine);
  }

  /**
   * Ends all faults, except that each Byzantine replica either stays Byzantine or falls silent, and
   * a machine that has stopped for good stays down.
   */
  public void endFaults() {
    faultsEnded = true;
    inLongOutage.clear();
    byzantineReplicas.stream()
        .filter(byzantine -> random.nextBoolean())
        .forEach(ByzantineReplica::stop);
    sim.heal();
  }

  public void varyByzantineBehaviour() {
    byzantineReplicas.forEach(byzantine -> byzantine.varyBehaviour(sim.highestView()));
  }

  /**
   * Injects one random fault, or ends the network's faults. The primary is the target more often
   * than any backup.
   */
  public void injectFault() {
    SimReplica primary = sim.replica(sim.cluster().primary(sim.highestView()).index());
    SimReplica replica = sim.correct().contains(primary) && scheduler.chance(0.3)
        ? primary
        : scheduler.pick(sim.correct());
    // MinZyzzyva seldom rolls back unless its primary is isolated, so that happens more often.
    switch (random.nextInt(sim.cluster().protocol() == ProtocolKind.MINZYZZYVA ? 22 : 19)) {
      case 0 ->
        setNetworkConditions(
            replica,
            new SimNetwork.Conditions(
                random.nextInt(100, 20_000),
                randomFaultChance(0.2),
                randomFaultChance(0.2),
                randomFaultChance(0.2)));
      case 1, 2 -> {
        setNetworkConditions(replica, SimNetwork.Conditions.HEALTHY);
        sim.network().setFilter(SimNetwork.Filter.ALL);
      }
      case 3, 4 -> partition(replica.id());
      case 5 -> traced(replica, "loses its connections").resetConnections();
      case 6 -> replica.setStallChance(randomFaultChance(0.03));
      case 7 ->
        traced(replica, "has its clock set")
            .setSkew(
                scheduler.chance(0.8)
                    ? random.nextInt(-2_000, 2_000)
                    : random.nextInt(-12_000, 12_000));
      case 8 -> crash(replica, random.nextBoolean());
      case 9 -> replica.failAfter(random.nextInt(30), () -> crash(replica, scheduler.chance(0.7)));
      case 10 -> replica.failAfter(random.nextInt(30), this::cutPowerEverywhere);
      case 11 -> keepDown(traced(replica, "goes away"), random.nextInt(2_500_000));
      case 12 -> traced(replica, "pauses").pause(random.nextInt(1_500));
      case 13 -> {
        traced(replica, "has a full disk").setDiskFull(true);
        scheduler.after(random.nextInt(400_000), () -> replica.setDiskFull(false));
      }
      case 14 -> dropOneMessageKind(replica.id());
      case 15, 19, 20, 21 -> isolateSuccessivePrimaries(random.nextInt(1, 5));
      case 16 -> {
        String stage = scheduler.pick(List.of("execute", "log", "checkpoint", "usig"));
        traced(replica, "pauses its stage '" + stage + "'")
            .pauseStage(stage, random.nextInt(1_000));
      }
      default -> damage();
    }
  }

  private void setNetworkConditions(SimReplica shownAt, SimNetwork.Conditions conditions) {
    traced(shownAt, "and all others get " + conditions);
    sim.network().setConditions(conditions);
  }

  /**
   * Drops the messages to a replica, from it, in both directions, or from it to one other replica.
   */
  private void partition(ReplicaId cut) {
    ReplicaId other = scheduler.pick(sim.cluster().replicas());
    int kind = random.nextInt(4);
    traceRecorder.accept(
        cut,
        List.of("hears nobody", "is heard by nobody", "is cut off", "is not heard by " + other)
            .get(kind));
    sim.network().setFilter((from, to, message) -> switch (kind) {
      case 0 -> !to.equals(cut);
      case 1 -> !from.equals(cut);
      case 2 -> !to.equals(cut) && !from.equals(cut);
      default -> !(from.equals(cut) && to.equals(other));
    });
  }

  /**
   * Drops one random kind of message between replicas, either everywhere or only on the way to the
   * victim. A message's kind is its first byte, or its second byte if it is a protocol's own
   * message.
   */
  private void dropOneMessageKind(ReplicaId victim) {
    int tag = random.nextInt(1, 13);
    int index = scheduler.chance(0.7) ? 1 : 0;
    boolean everywhere = random.nextBoolean();
    traceRecorder.accept(
        victim, (everywhere ? "and all others miss" : "misses") + " one kind of message");
    sim.network()
        .setFilter((from, to, message) -> !(from instanceof ReplicaId
            && to instanceof ReplicaId
            && (everywhere || to.equals(victim))
            && (index == 0 || message[0] == PeerMessage.PROTOCOL)
            && message[index] == tag));
  }

  /**
   * Cuts the primary off from the other replicas, and then each new primary soon after its view
   * begins, for {@code views} views in all. Clients still reach an isolated primary, so it gets
   * slots that no other replica has, and its state grows stale.
   */
  private void isolateSuccessivePrimaries(int views) {
    long view = sim.highestView();
    ReplicaId primary = sim.cluster().primary(view);
    traceRecorder.accept(primary, "is cut off from the other replicas");
    sim.network()
        .setFilter((from, to, message) -> from instanceof ClientId
            || to instanceof ClientId
            || !(from.equals(primary) || to.equals(primary)));
    if (views > 1) {
      afterViewChange(view, () -> isolateSuccessivePrimaries(views - 1));
    }
  }

  /**
   * Runs an action soon after some correct replica has passed the given view, unless the faults end
   * first.
   */
  private void afterViewChange(long view, Runnable action) {
    scheduler.after(random.nextInt(50_000), () -> {
      if (!faultsEnded && sim.highestView() > view) {
        action.run();
      } else if (!faultsEnded) {
        afterViewChange(view, action);
      }
    });
  }

  /** Damages the state or the log of the machines that were chosen for that. */
  private void damage() {
    for (SimReplica replica : stateDamageVictims) {
      if (random.nextBoolean()) {
        traced(replica, "has its state damaged").damageState();
      } else {
        traced(replica, "has its state deleted").loseState();
        crash(replica, false);
      }
    }
    for (SimReplica replica : logDamageVictims) {
      if (sim.correct().contains(replica) && withDamagedLog.add(replica)) {
        // Restarts the replica first, which syncs its log. Damage to bytes that were never synced
        // would only look like a torn tail.
        replica.kill();
        replica.heal();
        traced(replica, "has its log damaged").disk().flipSyncedBit();
        crash(replica, false);
      }
    }
  }

  /**
   * Handles a replica that stops itself. The failure is rethrown, and fails the run, unless an
   * injected fault explains it.
   */
  private void onReplicaFailure(SimReplica replica, RuntimeException failure) {
    String message = String.valueOf(failure.getMessage());
    if (withDamagedLog.contains(replica) && message.contains("must not vote again")) {
      events.add(RareEvent.DAMAGED_LOG);
      stop(traced(replica, "stops for good"));
    } else if (silentAtReconfiguration.contains(replica)
        && BROKEN_STREAM_MESSAGE.matcher(message).find()) {
      events.add(RareEvent.LOST_COUNTER);
      stop(traced(replica, "cannot go on with its counter"));
    } else if (stateDamageVictims.contains(replica) && message.contains("repairs within an hour")) {
      keepDown(traced(replica, "stops, since its repairs do not last"), random.nextInt(400_000));
    } else if (message.contains(SimDisk.NO_SPACE)) {
      events.add(RareEvent.FULL_DISK);
      keepDown(traced(replica, "stops"), random.nextInt(400_000));
    } else {
      throw failure;
    }
  }

  private void stop(SimReplica replica) {
    stopped.add(replica);
    sim.stopAsFaulty(replica);
  }

  private void keepDown(SimReplica replica, long micros) {
    replica.kill();
    if (inLongOutage.add(replica)) {
      scheduler.after(micros, () -> {
        inLongOutage.remove(replica);
        restart(replica);
      });
    }
  }

  private void crash(SimReplica replica, boolean losesPower) {
    if (losesPower) {
      traced(replica, "loses power").cutPower();
    } else {
      traced(replica, "is killed").kill();
    }
    scheduler.after(random.nextInt(300_000), () -> restart(replica));
  }

  private void restart(SimReplica replica) {
    if (!inLongOutage.contains(replica) && !replica.isUp() && sim.correct().contains(replica)) {
      traced(replica, "starts").start();
    }
  }

  private void cutPowerEverywhere() {
    events.add(RareEvent.BLACKOUT);
    sim.correct().forEach(replica -> crash(replica, true));
  }

  /** Records in the trace what happens to a replica, and returns that replica. */
  private SimReplica traced(SimReplica replica, String what) {
    traceRecorder.accept(replica.id(), what);
    return replica;
  }

  /**
   * Returns a probability for a fault: 0 half of the time, and otherwise a random value below
   * {@code highest}.
   */
  private double randomFaultChance(double highest) {
    return random.nextBoolean() ? 0 : random.nextDouble(highest);
  }
}
