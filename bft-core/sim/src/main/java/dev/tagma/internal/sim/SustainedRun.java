package dev.tagma.internal.sim;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.RandomRun.Event;
import dev.tagma.internal.sim.Violation.Property;
import dev.tagma.internal.yaml.Spelling;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Two simulated minutes on a sound network, with the timers that users get and work that takes
 * time. One client or replica is faulty throughout. Every call of a correct client must complete
 * within the default timeout, and the safety properties of every run must hold.
 */
final class SustainedRun implements SeededRun {
  private static final long MILLIS = 120_000;
  private static final long TIMEOUT_MILLIS = 1000L * ClientFolder.DEFAULT_TIMEOUT_SECONDS;

  /** Long enough for the last batch's time to be older than the allowed skew. */
  private static final long PAUSE_MILLIS = 30_000;

  private static final List<Event> FAULTS = Stream.of(Event.values())
      .filter(event -> event.isOf(RandomRun.Mode.SUSTAINED))
      .toList();

  private final long seed;
  private final Scheduler scheduler;
  private final Event fault;
  private final Oracle oracle;
  private final Simulation sim;
  private final List<SimClient> clients = new ArrayList<>();
  private final List<SimClient.Pending> calls = new ArrayList<>();

  /** Whether correct clients make calls now. */
  private BooleanSupplier busy = () -> true;

  /** When a command first ran at a time that was far too old. */
  private OptionalLong staleSince = OptionalLong.empty();

  /**
   * What a service has seen go wrong. It cannot throw, since the replica would make that a reply.
   */
  private @Nullable Violation seenByService;

  SustainedRun(ProtocolKind protocol, int f, long seed) {
    this.seed = seed;
    scheduler = new Scheduler(seed);
    fault = FAULTS.get(Math.floorMod(seed, FAULTS.size()));
    oracle = new Oracle(protocol);
    int witnesses = scheduler.chance(0.3) ? protocol.maxWitnesses(f) : 0;
    SimKeys keys = new SimKeys(
        protocol, f, witnesses, Cadence.DEFAULT, UsigForm.usual(protocol), 0, UsigBackend.DAEMON);
    sim = new Simulation(
        scheduler, keys, Environment.DEFAULT_TIMEOUT_MILLIS, () -> oracle.service(true));
    sim.network().setLatency(scheduler.pick(List.of(20, 200, 2_000)));
    for (SimReplica replica : sim.replicas()) {
      double slowness = scheduler.random().nextDouble(0.8, 1.25);
      replica
          .software()
          .setService(() -> new CostlyService(
              oracle.service(true), scheduler, replica.id(), slowness, this::onAgreedTime));
    }
  }

  @Override
  public Trace trace() {
    Trace trace = new Trace(sim);
    sim.network().tap(trace);
    return trace;
  }

  @Override
  public RandomRun.Report run() {
    return RandomRun.namingFailure(
        sim.keys().cluster(), RandomRun.Mode.SUSTAINED, seed, this::play);
  }

  private RandomRun.Report play() {
    sim.heal();
    boolean allReplicasAreCorrect = startClientFault();
    if (!allReplicasAreCorrect) {
      startReplicaFault();
    }
    for (ClientId id : List.of(
        SimKeys.WRITERS.get(0), SimKeys.WRITERS.get(0), SimKeys.WRITERS.get(1), SimKeys.READER)) {
      clients.add(sim.newClient(id, TIMEOUT_MILLIS));
    }
    scheduler.every(scheduler.random().nextInt(200, 700), this::isRunning, this::call);
    scheduler.every(500, () -> true, this::check);
    scheduler.runFor(MILLIS);
    sim.await(
        "every call has ended",
        () -> clients.stream().allMatch(client -> client.outstanding() == 0));
    check();
    if (allReplicasAreCorrect) {
      Violation.check(
          slowsThePrimary() || !sim.hasChangedView(),
          Property.LIVE,
          () -> "a correct primary was replaced, with " + Spelling.of(fault));
      revokeTheFaultyClient();
    }
    return new RandomRun.Report(
        oracle.commandsExecuted(), Set.of(fault), sim.network().fingerprint());
  }

  /**
   * Returns whether some queries fail at first on the primary and not on a backup. Its retries then
   * make it a slow primary, which backups may replace.
   */
  private boolean slowsThePrimary() {
    return fault == Event.UNFINISHABLE_QUERIES && seed / FAULTS.size() % 2 == 1;
  }

  private boolean isRunning() {
    return scheduler.millis() < MILLIS;
  }

  /** Returns false if this run's fault is a replica's. */
  private boolean startClientFault() {
    GreedyClient greedy = new GreedyClient(sim);
    Runnable step;
    switch (fault) {
      case HEAVY_QUERIES ->
        step = () -> greedy.sendHeavyQueries(scheduler.random().nextInt(1, 150));
      case SLOW_ENVELOPES -> step = greedy::sendSlowEnvelope;
      case UNFINISHABLE_QUERIES ->
        step = () ->
            greedy.sendUnfinishableQueries(scheduler.random().nextInt(1, 12), !slowsThePrimary());
      case SLOW_READS -> step = () -> greedy.sendSlowReads(20);
      case HONEST_OVERLOAD -> step = overload();
      default -> {
        return false;
      }
    }
    sim.join(SimKeys.ROGUE, greedy);
    scheduler.every(scheduler.random().nextInt(4_000, 15_000), () -> true, step);
    return true;
  }

  /**
   * Returns what has many sessions of a correct client ask for more work than the replicas can do.
   */
  private Runnable overload() {
    List<SimClient> sessions = Stream.generate(() -> sim.newClient(SimKeys.ROGUE, 600_000))
        .limit(scheduler.random().nextInt(1, 8))
        .toList();
    Operation query =
        CostlyService.Cost.of(scheduler.random().nextInt(20, 150), true).toQuery();
    return () -> sessions.stream()
        .filter(session -> session.outstanding() < 20)
        .forEach(session -> {
          // The empty operation has the queries ordered.
          session.call(Operation.NOTHING, outcome -> {});
          IntStream.range(0, 40).forEach(unused -> session.call(query, outcome -> {}));
        });
  }

  private void startReplicaFault() {
    SimReplica first = sim.replica(0);
    SimReplica last = sim.replica(sim.cluster().size() - 1);
    long from = scheduler.random().nextInt(2_000, 20_000);
    switch (fault) {
      case SLOW_PRIMARY -> {
        long most = scheduler.random().nextInt(1_000, 30_000);
        double rise = scheduler.pick(List.of(0.2, 1.0, 1_000.0));
        delayRequests(first, envelope ->
            (long) Math.min((double) most, rise * Math.max(0, scheduler.millis() - from)));
        renewAgainAndAgain(first);
      }
      case STARVING_PRIMARY -> {
        boolean oneSession = scheduler.chance(0.5);
        List<Object> victim = new ArrayList<>();
        delayRequests(first, envelope -> {
          Object key =
              oneSession ? envelope.header().session() : envelope.header().client();
          if (victim.isEmpty() && scheduler.millis() > from) {
            victim.add(key);
          }
          return victim.contains(key) ? MILLIS : 0;
        });
      }
      case STALE_TIMES -> giveStaleTimes(first);
      case FALSE_COUNTERS -> lieAboutAnAbsentReplica(sim.replica(1), last);
      default -> repeatReports(last.id());
    }
  }

  private void delayRequests(SimReplica faulty, ToLongFunction<Envelope> millis) {
    Deque<RequestDelayer> current = corrupt(faulty, millis);
    scheduler.every(scheduler.random().nextInt(100, 900), () -> true, () -> {
      if (sim.cluster().primary(sim.highestView()).equals(faulty.id())) {
        current.element().orderOldEnvelope();
      }
    });
  }

  /** Returns a list that begins with what stands before the faulty replica's present process. */
  private Deque<RequestDelayer> corrupt(SimReplica faulty, ToLongFunction<Envelope> millis) {
    Deque<RequestDelayer> delayers = new ArrayDeque<>();
    sim.writeOff(faulty);
    faulty
        .software()
        .disguise(
            replica -> {
              delayers.push(new RequestDelayer(scheduler, replica, millis));
              return delayers.element();
            },
            peer -> true);
    faulty.start();
    return delayers;
  }

  private void renewAgainAndAgain(SimReplica faulty) {
    scheduler.every(scheduler.random().nextInt(20_000, 60_000), this::isRunning, () -> {
      if (!faulty.recovery().isDue()) {
        faulty.recover(false);
      }
    });
    sim.onEpoch(next -> Violation.check(
        !next.primary(0).equals(faulty.id()),
        Property.LIVE,
        () -> faulty.id() + " took the lead by forcing an epoch"));
  }

  /**
   * Clients pause. The primary stamps their next requests with an old time, and then one batch
   * rightly.
   */
  private void giveStaleTimes(SimReplica faulty) {
    Deque<RequestDelayer> current = corrupt(faulty, envelope -> 0);
    long period = PAUSE_MILLIS + 5_000;
    busy = () -> scheduler.millis() % period < period - PAUSE_MILLIS;
    scheduler.every(500, () -> true, () -> {
      long phase = scheduler.millis() % period;
      boolean isTruthful = scheduler.millis() < period || (phase >= 6_000 && phase < 7_000);
      faulty.forceTimeError(isTruthful ? 0 : -3_600_000);
      if (isTruthful && phase < 7_000) {
        current.element().orderOldEnvelope();
      }
    });
  }

  /** The liar forces epochs while a correct replica is away, and falls silent once that is back. */
  private void lieAboutAnAbsentReplica(SimReplica liar, SimReplica absent) {
    long error = scheduler.pick(List.of(-1L, 1L)) * sim.cluster().cadence().window();
    sim.writeOff(liar);
    liar.software()
        .falsifyCounters(seen -> IntStream.range(0, seen.size())
            .mapToObj(i -> Math.max(0, seen.get(i) + (i == absent.id().index() ? error : 0)))
            .toList());
    liar.start();
    // With the liar restarting and another replica away, more than f are missing, so clients wait.
    busy = () -> scheduler.millis() < 4_000 || scheduler.millis() > 90_000;
    scheduler.after(8_000_000, absent::kill);
    scheduler.after(10_000_000, () -> liar.recover(false));
    scheduler.after(45_000_000, () -> liar.recover(false));
    scheduler.after(80_000_000, absent::start);
    scheduler.after(85_000_000, () -> {
      liar.kill();
      Violation.check(
          absent.counterValuesSpent() < sim.cluster().cadence().window(),
          Property.BOUND,
          () -> "a liar made " + absent.id() + " spend " + absent.counterValuesSpent()
              + " counter values");
    });
  }

  private void repeatReports(ReplicaId faulty) {
    List<byte[]> reports = new ArrayList<>();
    sim.network().setFilter((from, to, message) -> {
      if (from.equals(faulty) && to instanceof ReplicaId && message[0] == PeerMessage.PROTOCOL) {
        reports.add(message);
      }
      return true;
    });
    sim.await("it has sent a report", () -> !reports.isEmpty());
    sim.network().setFilter(SimNetwork.Filter.ALL);
    new ReportRepeater(sim, faulty).start(reports.get(0));
  }

  private void call() {
    SimClient client = scheduler.pick(clients);
    if (busy.getAsBoolean()) {
      calls.add(
          client.id().equals(SimKeys.READER) || scheduler.chance(0.3)
              ? oracle.read(client, scheduler.chance(0.2))
              : oracle.write(client, false, scheduler.random().nextInt(200)));
    }
  }

  /** A primary is replaced for its first stale batch, which cannot be undone. */
  private void onAgreedTime(long agreedMillis) {
    long age = scheduler.clock(() -> 0).wallMillis() - agreedMillis;
    if (fault == Event.STALE_TIMES && age > 2 * Host.SKEW_MILLIS) {
      staleSince = OptionalLong.of(staleSince.orElse(scheduler.millis()));
      if (scheduler.millis() - staleSince.getAsLong() > Environment.DEFAULT_TIMEOUT_MILLIS) {
        seenByService =
            new Violation(Property.LIVE, "commands still run at a time that is " + age + " ms old");
      }
    }
  }

  private void check() {
    oracle.verify();
    if (seenByService != null) {
      throw seenByService;
    }
    calls.removeIf(call -> call.outcome().map(this::requireDone).isPresent());
  }

  private Outcome requireDone(Outcome outcome) {
    Violation.check(
        outcome instanceof Outcome.Done,
        Property.LIVE,
        () -> "with " + Spelling.of(fault) + ", a correct client's call ended at "
            + scheduler.millis() + " ms as " + outcome);
    return outcome;
  }

  private void revokeTheFaultyClient() {
    SimOperator operator = new SimOperator(sim);
    SimOperator.Poll poll =
        operator.ask(new Plan(sim).revoke(SimKeys.ROGUE), Consent.slots(sim.cluster()));
    sim.await("all replicas are ready", () -> poll.silent().isEmpty());
    poll.close();
    operator.submit(poll.decree(), outcome -> {});
    Violation.check(
        scheduler.runUntil(() -> sim.cluster().epoch() > 0, 2 * TIMEOUT_MILLIS),
        Property.LIVE,
        () -> "with " + Spelling.of(fault) + ", the client could not be revoked");
  }
}
