package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.replica.PeerMessage;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Strikes a cluster with random faults. Any replica may crash, pause, fill its disk or be cut off.
 * Only f may do worse: lie, lose the log, or lose the state, of which a faulty replica may have the
 * only other copy. That holds in each epoch.
 */
final class Saboteur {
  private static final Pattern STREAM_IS_CUT = Pattern.compile(
      "wait for this replica's message|the trusted counter is at|hold this replica's message");

  private final Simulation sim;
  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final BiConsumer<Principal, String> notes;
  private final Workload workload;
  private final Set<SimReplica> chosen = new HashSet<>();
  private final List<Traitor> traitors = new ArrayList<>();
  private final List<SimReplica> forgetful = new ArrayList<>();
  private final List<SimReplica> doomed = new ArrayList<>();

  /** The replicas that are down for long. */
  private final Set<SimReplica> away = new HashSet<>();

  private final Set<SimReplica> rotten = new HashSet<>();
  private final Set<SimReplica> stopped = new HashSet<>();

  /** Those whose counters an epoch may keep at a value that they did not give. */
  private final Set<SimReplica> unasked = new HashSet<>();

  private final Set<RandomRun.Event> events;
  private boolean sparing;
  private boolean relented;

  Saboteur(
      Simulation sim,
      Workload workload,
      Set<RandomRun.Event> events,
      BiConsumer<Principal, String> notes) {
    this.sim = sim;
    this.workload = workload;
    this.events = events;
    this.notes = notes;
    scheduler = sim.scheduler();
    random = scheduler.random();
  }

  /** Takes on new machines, and chooses so many of them for the worse faults. */
  void adopt(List<SimReplica> machines, int faulty) {
    machines.forEach(replica -> replica.onHalt(failure -> onHalt(replica, failure)));
    List<SimReplica> unchosen = new ArrayList<>(machines);
    for (int i = 0; i < faulty && !sparing && !unchosen.isEmpty(); i++) {
      SimReplica victim =
          unchosen.remove(scheduler.chance(0.3) ? 0 : random.nextInt(unchosen.size()));
      chosen.add(victim);
      int fate = random.nextInt(20);
      if (fate < 14) {
        sim.writeOff(victim);
        traitors.add(new Traitor(sim, victim, () -> workload.service(false)));
        events.add(RandomRun.Event.BYZANTINE_REPLICA);
        notes.accept(victim.id(), "is Byzantine");
      } else {
        (fate < 17 ? forgetful : doomed).add(victim);
      }
    }
  }

  /**
   * Takes a chosen machine out of the hands of whatever had it. It counts against f until it is
   * released.
   */
  void evict(SimReplica machine) {
    traitors.stream().filter(traitor -> traitor.holds(machine)).forEach(Traitor::leave);
    traitors.removeIf(traitor -> traitor.holds(machine));
    Stream.of(forgetful, doomed, rotten, stopped, away).forEach(fated -> fated.remove(machine));
    sim.writeOff(machine);
  }

  void release(SimReplica machine) {
    chosen.remove(machine);
    sim.reinstate(machine);
  }

  void meddle() {
    traitors.forEach(Traitor::meddle);
  }

  /** Returns whether a machine counts against f. */
  boolean hasChosen(SimReplica machine) {
    return chosen.contains(machine);
  }

  /** Returns whether a machine has stopped for good, and no intruder speaks in its name. */
  boolean hasStopped(SimReplica machine) {
    return stopped.contains(machine);
  }

  /** Has no machine chosen from now on, so that the faults are crashes and the network's. */
  void spare() {
    sparing = true;
  }

  /** Lets a chosen machine stop, should others have given a wrong value for its counter. */
  void onUnasked(SimReplica machine) {
    unasked.add(machine);
  }

  /** Ends all faults. A Byzantine replica may go on lying, or fall silent. */
  void relent() {
    relented = true;
    away.clear();
    traitors.stream().filter(traitor -> random.nextBoolean()).forEach(Traitor::leave);
    sim.heal();
  }

  void scheme() {
    traitors.forEach(traitor -> traitor.scheme(sim.highestView()));
  }

  void strike() {
    SimReplica primary = sim.replica(sim.cluster().primary(sim.highestView()).index());
    SimReplica replica = sim.correct().contains(primary) && scheduler.chance(0.3)
        ? primary
        : scheduler.pick(sim.correct());
    switch (random.nextInt(19)) {
      case 0 ->
        setWeather(
            replica,
            new SimNetwork.Weather(
                random.nextInt(100, 20_000), rarely(0.2), rarely(0.2), rarely(0.2)));
      case 1, 2 -> {
        setWeather(replica, SimNetwork.Weather.CALM);
        sim.network().setFilter(SimNetwork.Filter.ALL);
      }
      case 3, 4 -> partition(replica.id());
      case 5 -> note(replica, "loses its connections").resetConnections();
      case 6 -> replica.setStallChance(rarely(0.03));
      case 7 ->
        note(replica, "has its clock set")
            .setSkew(
                scheduler.chance(0.8)
                    ? random.nextInt(-2_000, 2_000)
                    : random.nextInt(-12_000, 12_000));
      case 8 -> crash(replica, random.nextBoolean());
      case 9 -> replica.failAfter(random.nextInt(30), () -> crash(replica, scheduler.chance(0.7)));
      case 10 -> replica.failAfter(random.nextInt(30), this::blackout);
      case 11 -> keepAway(note(replica, "goes away"), random.nextInt(2_500_000));
      case 12 -> note(replica, "pauses").pause(random.nextInt(1_500));
      case 13 -> {
        note(replica, "has a full disk").setDiskFull(true);
        scheduler.after(random.nextInt(400_000), () -> replica.setDiskFull(false));
      }
      case 14 -> muffle(replica.id());
      case 15 -> hound(random.nextInt(1, 5));
      case 16 -> {
        String stage = scheduler.pick(List.of("execute", "log", "checkpoint", "usig"));
        note(replica, "pauses its stage '" + stage + "'").pauseStage(stage, random.nextInt(1_000));
      }
      default -> damage();
    }
  }

  private void setWeather(SimReplica witness, SimNetwork.Weather weather) {
    note(witness, "and all others get " + weather);
    sim.network().setWeather(weather);
  }

  /** Cuts the ways into a replica, or out of it, or one way to one other. */
  private void partition(ReplicaId cut) {
    ReplicaId other = scheduler.pick(sim.cluster().replicas());
    int kind = random.nextInt(4);
    notes.accept(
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
   * Drops one kind of message between replicas: all of them, or those to one. Kinds differ in their
   * first two bytes.
   */
  private void muffle(ReplicaId victim) {
    int tag = random.nextInt(1, 13);
    int index = scheduler.chance(0.7) ? 1 : 0;
    boolean everywhere = random.nextBoolean();
    notes.accept(victim, (everywhere ? "and all others miss" : "misses") + " one kind of message");
    sim.network()
        .setFilter((from, to, message) -> !(from instanceof ReplicaId
            && to instanceof ReplicaId
            && (everywhere || to.equals(victim))
            && (index == 0 || message[0] == PeerMessage.PROTOCOL)
            && message[index] == tag));
  }

  /**
   * Cuts each new primary off from the other replicas, soon after its view begins. Clients still
   * reach it, so it is left with slots that nobody else has, and with a state that grows stale.
   */
  private void hound(int views) {
    long view = sim.highestView();
    ReplicaId primary = sim.cluster().primary(view);
    notes.accept(primary, "is cut off from the other replicas");
    sim.network()
        .setFilter((from, to, message) -> from instanceof ClientId
            || to instanceof ClientId
            || !(from.equals(primary) || to.equals(primary)));
    if (views > 1) {
      afterView(view, () -> hound(views - 1));
    }
  }

  private void afterView(long view, Runnable action) {
    scheduler.after(random.nextInt(50_000), () -> {
      if (!relented && sim.highestView() > view) {
        action.run();
      } else if (!relented) {
        afterView(view, action);
      }
    });
  }

  private void damage() {
    for (SimReplica replica : forgetful) {
      if (random.nextBoolean()) {
        note(replica, "has its state damaged").damageState();
      } else {
        note(replica, "has its state deleted").loseState();
        crash(replica, false);
      }
    }
    for (SimReplica replica : doomed) {
      if (sim.correct().contains(replica) && rotten.add(replica)) {
        // Through a start, which syncs the log. Damage to what was never synced is only a torn
        // tail.
        replica.kill();
        replica.heal();
        note(replica, "has its log damaged").disk().rot();
        crash(replica, false);
      }
    }
  }

  private void onHalt(SimReplica replica, RuntimeException failure) {
    String message = String.valueOf(failure.getMessage());
    if (rotten.contains(replica) && message.contains("must not vote again")) {
      events.add(RandomRun.Event.DAMAGED_LOG);
      stop(note(replica, "stops for good"));
    } else if (unasked.contains(replica) && STREAM_IS_CUT.matcher(message).find()) {
      events.add(RandomRun.Event.LOST_COUNTER);
      stop(note(replica, "cannot go on with its counter"));
    } else if (message.contains(SimDisk.NO_SPACE)) {
      events.add(RandomRun.Event.FULL_DISK);
      keepAway(note(replica, "stops"), random.nextInt(400_000));
    } else {
      throw failure;
    }
  }

  private void stop(SimReplica replica) {
    stopped.add(replica);
    sim.writeOff(replica);
  }

  private void keepAway(SimReplica replica, long micros) {
    replica.kill();
    if (away.add(replica)) {
      scheduler.after(micros, () -> {
        away.remove(replica);
        restart(replica);
      });
    }
  }

  private void crash(SimReplica replica, boolean losesPower) {
    if (losesPower) {
      note(replica, "loses power").cutPower();
    } else {
      note(replica, "is killed").kill();
    }
    scheduler.after(random.nextInt(300_000), () -> restart(replica));
  }

  private void restart(SimReplica replica) {
    if (!away.contains(replica) && !replica.isUp() && sim.correct().contains(replica)) {
      note(replica, "starts").start();
    }
  }

  private void blackout() {
    events.add(RandomRun.Event.BLACKOUT);
    sim.correct().forEach(replica -> crash(replica, true));
  }

  private SimReplica note(SimReplica replica, String what) {
    notes.accept(replica.id(), what);
    return replica;
  }

  private double rarely(double highest) {
    return random.nextBoolean() ? 0 : random.nextDouble(highest);
  }
}
