package dev.tagma.internal.sim;

import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.yaml.Spelling;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One seed's run: clients work while a {@link Saboteur} strikes. Then the faults end, and
 * everything must complete and converge.
 */
public final class RandomRun implements SeededRun {
  private static final long FAULTY_MILLIS = 4_000;
  private static final int CALLS_OUTSTANDING = 24;

  /**
   * What may happen in a run. Counting these shows that the runs reach what they are meant to test.
   */
  public enum Event {
    VIEW_CHANGE,
    STATE_TRANSFER,
    RESUMPTION,
    ROLLBACK,
    MISBEHAVIOUR,
    WITNESSES,
    CHECKPOINT,
    BYZANTINE_REPLICA,
    BYZANTINE_CLIENT,
    BLACKOUT,
    TORN_LOG,
    FULL_DISK,
    DAMAGED_STATE,
    DAMAGED_LOG,
    NEW_EPOCH,
    NEW_PROTOCOL,
    NEW_F,
    NEW_KEYS,
    NEW_MACHINE,
    KEPT_COUNTER,
    LOST_COUNTER,
    REVOKED_CLIENT,
    REFUSED_DECREE,
    MISSED_EPOCH,
    STATE_FROM_A_RETIREE,
    RECOVERY,
    PETITION,
    MORE_THAN_F_FAULTS,
    HEAVY_QUERIES,
    SLOW_ENVELOPES,
    UNFINISHABLE_QUERIES,
    SLOW_READS,
    HONEST_OVERLOAD,
    SLOW_PRIMARY,
    STARVING_PRIMARY,
    STALE_TIMES,
    FALSE_COUNTERS,
    REPEATED_REPORTS;

    /** Returns whether it can happen in a kind of run. */
    public boolean isOf(Mode mode) {
      if (mode == Mode.SUSTAINED || compareTo(HEAVY_QUERIES) >= 0) {
        return mode == Mode.SUSTAINED && compareTo(HEAVY_QUERIES) >= 0;
      }
      return compareTo(NEW_EPOCH) < 0
          || mode == (compareTo(RECOVERY) < 0 ? Mode.EPOCHS : Mode.RECOVERIES);
    }
  }

  /** What goes on beside the faults. */
  public enum Mode {
    PLAIN,
    /** Admins change the configuration again and again. */
    EPOCHS,
    /** Watchdogs recover the replicas again and again. */
    RECOVERIES,
    /** One fault goes on for minutes, and nothing else. See {@link SustainedRun}. */
    SUSTAINED
  }

  /** What happened in a run. The fingerprint covers every delivery, with its time. */
  public record Report(long commands, Set<Event> events, long fingerprint) {}

  private final long seed;
  private final Scheduler scheduler;
  private final Workload workload;
  private final Simulation sim;
  private final Wiretap wiretap;
  private final Saboteur saboteur;
  private final List<SimClient> clients = new ArrayList<>();
  private final Set<Event> events = EnumSet.noneOf(Event.class);
  private BiConsumer<Principal, String> notes = (who, what) -> {};
  private final Mode mode;
  private final @Nullable Reconfigurer reconfigurer;
  private final @Nullable Watchdogs watchdogs;
  private @Nullable SimClient guest;
  private int workers;
  private boolean faulty = true;

  public RandomRun(ProtocolKind protocol, int f, long seed, Workload workload) {
    this(protocol, f, seed, workload, Mode.PLAIN);
  }

  public RandomRun(ProtocolKind protocol, int f, long seed, Workload workload, Mode mode) {
    this.mode = mode;

    this.seed = seed;
    this.workload = workload;

    scheduler = new Scheduler(seed);
    SplittableRandom random = scheduler.random();
    Cadence cadence = scheduler.chance(0.85)
        ? new Cadence(random.nextInt(1, 6), random.nextInt(1 << 10, 32 << 10))
        : new Cadence(40, 1 << 20);
    int witnesses = scheduler.chance(0.4) ? protocol.maxWitnesses(f) : 0;
    SimKeys keys = new SimKeys(
        protocol,
        f,
        witnesses,
        cadence,
        scheduler.pick(List.of(UsigForm.values())),
        0,
        mode == Mode.RECOVERIES && (protocol.needsUsig() || scheduler.chance(0.5))
            ? UsigBackend.DAEMON
            : UsigBackend.NONSECURE);
    sim = new Simulation(scheduler, keys, random.nextInt(200, 600), () -> workload.service(true));
    sim.onEpoch(next -> workload.onProtocol(next.protocol()));
    wiretap = new Wiretap(sim);
    saboteur = new Saboteur(sim, workload, events, this::note);
    reconfigurer = mode == Mode.EPOCHS ? new Reconfigurer(sim, saboteur, events, this::note) : null;
    watchdogs =
        mode == Mode.RECOVERIES ? new Watchdogs(sim, saboteur, workload, events, this::note) : null;
  }

  @Override
  public Trace trace() {
    Trace trace = new Trace(sim);
    sim.network().tap(trace);
    notes = trace::note;
    return trace;
  }

  @Override
  public Report run() {
    return namingFailure(sim.keys().cluster(), mode, seed, this::play);
  }

  /** Plays a run, and adds to any failure what is needed to repeat it. */
  static Report namingFailure(Cluster cluster, Mode mode, long seed, Supplier<Report> play) {
    try {
      return play.get();
    } catch (Violation | RuntimeException e) {
      throw new AssertionError(
          "%s with f=%s%s fails on seed %s: %s"
              .formatted(
                  Spelling.of(cluster.protocol()),
                  cluster.f(),
                  mode == Mode.PLAIN ? "" : " and " + Spelling.of(mode),
                  seed,
                  e instanceof Violation ? e.getMessage() : e),
          e);
    }
  }

  /**
   * Runs the seed with no liar and no damage, for a part of the time. Then every machine loses
   * power, and the cluster is returned as that leaves it.
   */
  public Simulation runUntilPowerCut() {
    saboteur.spare();
    begin();
    scheduler.runFor(scheduler.random().nextLong(FAULTY_MILLIS));
    sim.replicas().forEach(SimReplica::cutPower);
    sim.replicas().forEach(SimReplica::mendDisk);
    return sim;
  }

  private void begin() {
    sim.network().tap(wiretap);
    saboteur.adopt(sim.replicas(), sim.cluster().f());
    sim.heal();
    SplittableRandom random = scheduler.random();
    for (int i = random.nextInt(1, 5); i > 0; i--) {
      clients.add(sim.newClient(
          scheduler.chance(0.15) ? SimKeys.READER : scheduler.pick(SimKeys.WRITERS),
          scheduler.chance(0.3) ? random.nextInt(100, 1500) : 600_000));
    }
    workload.regulars().forEach(id -> clients.add(sim.newClient(id, 600_000)));
    workers = clients.size();
    if (scheduler.chance(0.5)) {
      // With no command of its own to wait for, it takes the one-round path whenever that is open.
      SimClient reader = sim.newClient(SimKeys.READER, 600_000);
      clients.add(reader);
      scheduler.every(random.nextInt(10, 60), () -> faulty, () -> {
        if (reader.outstanding() == 0) {
          workload.ask(reader, scheduler);
        }
      });
    }
    if (scheduler.chance(0.4)) {
      RogueClient rogue = new RogueClient(sim, workload);
      sim.attend(SimKeys.ROGUE, rogue);
      scheduler.every(random.nextInt(30, 200), () -> faulty, rogue::act);
      events.add(Event.BYZANTINE_CLIENT);
    }
    scheduler.every(random.nextInt(8, 30), () -> faulty, this::work);
    scheduler.every(random.nextInt(60, 500), () -> faulty, saboteur::strike);
    scheduler.every(random.nextInt(60, 500), () -> faulty, saboteur::scheme);
    scheduler.every(100, () -> true, this::check);
    if (reconfigurer != null) {
      scheduler.every(random.nextInt(50, 400), () -> faulty, reconfigurer::act);
      scheduler.every(random.nextInt(20, 80), () -> faulty, this::visit);
    }
    if (watchdogs != null) {
      scheduler.every(random.nextInt(100, 500), () -> faulty, watchdogs::act);
    }
  }

  private Report play() {
    begin();
    scheduler.runFor(watchdogs == null ? FAULTY_MILLIS : 2 * FAULTY_MILLIS);

    faulty = false;
    note(sim.correct().get(0).id(), "and all others are healed");
    saboteur.relent();
    finish();
    count(Event.VIEW_CHANGE, sim.hasChangedView() ? 1 : 0);
    count(Event.STATE_TRANSFER, sim.network().stateParts());
    events.addAll(wiretap.events());
    count(Event.ROLLBACK, sim.hasRolledBack() ? 1 : 0);
    count(Event.WITNESSES, sim.keys().cluster().witnesses());
    count(
        Event.CHECKPOINT,
        sim.status(sim.correctMembers().get(0).id().index())
            .orElseThrow()
            .stored()
            .slot());
    sim.replicas().forEach(replica -> count(Event.TORN_LOG, replica.disk().tornFiles()));
    sim.replicas().forEach(replica -> count(Event.DAMAGED_STATE, replica.repairs()));
    return new Report(workload.commandsExecuted(), events, sim.network().fingerprint());
  }

  private void finish() {
    if (reconfigurer != null) {
      reconfigurer.finish();
    }
    if (watchdogs != null) {
      watchdogs.finish();
    }
    sim.await(
        "every call has ended",
        () -> clients.stream().allMatch(client -> client.outstanding() == 0));
    for (SimClient.Pending call :
        workload.lastCalls(sim.newClient(SimKeys.WRITERS.get(0), 600_000), scheduler)) {
      Outcome outcome = sim.await(call);
      Violation.check(
          outcome instanceof Outcome.Done || outcome instanceof Outcome.Threw,
          Violation.Property.LIVE,
          () -> "a call on a healed cluster ended as " + outcome);
    }
    sim.awaitAgreement();
    check();
  }

  private void count(Event event, long times) {
    if (times > 0) {
      events.add(event);
    }
  }

  private void work() {
    SimClient client = scheduler.pick(clients.subList(0, workers));
    for (int i = scheduler.random().nextInt(1, 5);
        i > 0 && client.outstanding() < CALLS_OUTSTANDING;
        i--) {
      workload.call(client, scheduler);
    }
  }

  /** Makes a call as a client that epochs add and revoke. */
  private void visit() {
    if ((guest == null || guest.isExcluded()) && sim.cluster().keysOf(Reconfigurer.GUEST) != null) {
      guest = sim.newClient(Reconfigurer.GUEST, 600_000);
      clients.add(guest);
    }
    if (guest != null && guest.outstanding() < CALLS_OUTSTANDING) {
      workload.call(guest, scheduler);
    }
  }

  private void note(Principal who, String what) {
    notes.accept(who, what);
  }

  private void check() {
    workload.verify();
    for (SimReplica replica : sim.correct()) {
      long bytes = replica.disk().bytes();
      Violation.check(
          bytes <= replica.logBound().bytes(workload.largestCall()),
          Violation.Property.BOUND,
          () -> replica.id() + "'s log has " + bytes + " bytes");
    }
  }
}
