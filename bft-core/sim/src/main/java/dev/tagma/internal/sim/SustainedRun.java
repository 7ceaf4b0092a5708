package dev.tagma.internal.sim;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.byzantine.GreedyClient;
import dev.tagma.internal.sim.byzantine.ReportRepeater;
import dev.tagma.internal.sim.byzantine.RequestDelayer;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.engine.ViolationError.Property;
import dev.tagma.internal.sim.fault.SimOperator;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.sim.protocol.RunMode;
import dev.tagma.internal.sim.trace.Trace;
import dev.tagma.internal.sim.workload.CostlyService;
import dev.tagma.internal.yaml.EnumNames;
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
 * The run of one seed with a single fault that lasts for two simulated minutes. The network is
 * healthy, the timeouts are the defaults, and the service's work takes time. Every call of the
 * clients that do not cause the fault must complete within the default timeout, and the safety
 * properties must hold as in any run.
 */
final class SustainedRun implements SeededRun {
  private static final long RUN_MILLIS = 120_000;
  private static final long TIMEOUT_MILLIS = 1000L * ClientFolder.DEFAULT_TIMEOUT_SECONDS;

  /**
   * How long clients pause when the fault is {@code STALE_TIMES}. It is long enough for the last
   * batch's time to become older than the allowed clock skew.
   */
  private static final long PAUSE_MILLIS = 30_000;

  /** The sustained faults. The seed, modulo their number, selects the fault of a run. */
  private static final List<RareEvent> FAULTS = Stream.of(RareEvent.values())
      .filter(event -> event.canOccurIn(RunMode.SUSTAINED))
      .toList();

  private final long seed;
  private final Scheduler scheduler;
  private final RareEvent fault;
  private final LinearizabilityOracle oracle;
  private final Simulation sim;
  private final List<SimClient> clients = new ArrayList<>();
  private final List<SimClient.SimCall> calls = new ArrayList<>();

  /** Whether correct clients are to make calls at this moment. */
  private BooleanSupplier clientsActive = () -> true;

  /**
   * The simulated time, in milliseconds, at which a command first ran with an agreed time that was
   * over 20 s old, which is twice the allowed clock skew.
   */
  private OptionalLong staleSince = OptionalLong.empty();

  /**
   * A violation that was found while the service ran. It is thrown later, because a replica would
   * turn an exception of the service into a reply.
   */
  private @Nullable ViolationError violationInService;

  SustainedRun(ProtocolKind protocol, int f, long seed) {
    this.seed = seed;
    scheduler = new Scheduler(seed);
    fault = FAULTS.get(Math.floorMod(seed, FAULTS.size()));
    oracle = new LinearizabilityOracle(protocol);
    int witnesses = scheduler.chance(0.3) ? protocol.maxWitnesses(f) : 0;
    SimKeys keys = new SimKeys(
        protocol,
        f,
        witnesses,
        CheckpointInterval.DEFAULT,
        UsigForm.defaultFor(protocol),
        0,
        UsigBackend.DAEMON);
    sim = new Simulation(
        scheduler, keys, OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS, () -> oracle.service(true));
    sim.network().setLatency(scheduler.pick(List.of(20, 200, 2_000)));
    sim.lowerVouchingThresholdsAtRandom();
    for (SimReplica replica : sim.replicas()) {
      double slowness = scheduler.random().nextDouble(0.8, 1.25);
      replica
          .build()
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
    return RandomRun.runReportingSeed(
        sim.keys().cluster(), RunMode.SUSTAINED, seed, this::runToEnd);
  }

  private RandomRun.Report runToEnd() {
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
    scheduler.runFor(RUN_MILLIS);
    sim.await(
        "every call has ended",
        () -> clients.stream().allMatch(client -> client.outstanding() == 0));
    check();
    if (allReplicasAreCorrect) {
      ViolationError.check(
          slowsThePrimary() || !sim.hasChangedView(),
          Property.LIVE,
          () -> "a correct primary was replaced, with " + EnumNames.of(fault));
      revokeTheFaultyClient();
    }
    return new RandomRun.Report(
        oracle.commandsExecuted(), Set.of(fault), sim.network().fingerprint());
  }

  /**
   * Returns whether this run has queries that fail at first on the primary but not on some backup.
   * The primary's retries then make it slow, so the backups may replace it although it is correct.
   */
  private boolean slowsThePrimary() {
    return fault == RareEvent.UNFINISHABLE_QUERIES && seed / FAULTS.size() % 2 == 1;
  }

  private boolean isRunning() {
    return scheduler.millis() < RUN_MILLIS;
  }

  /** Starts this run's fault if it is a client's, and returns whether it is. */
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
      case HONEST_OVERLOAD -> step = overloadAction();
      default -> {
        return false;
      }
    }
    sim.join(SimKeys.FAULTY_CLIENT, greedy);
    scheduler.every(scheduler.random().nextInt(4_000, 15_000), () -> true, step);
    return true;
  }

  /**
   * Returns an action in which several sessions of one client follow the protocol, but ask for more
   * work than the replicas can do.
   */
  private Runnable overloadAction() {
    List<SimClient> sessions = Stream.generate(() -> sim.newClient(SimKeys.FAULTY_CLIENT, 600_000))
        .limit(scheduler.random().nextInt(1, 8))
        .toList();
    Operation query =
        CostlyService.Cost.of(scheduler.random().nextInt(20, 150), true).toQuery();
    return () -> sessions.stream()
        .filter(session -> session.outstanding() < 20)
        .forEach(session -> {
          // The empty operation forces the costly queries through the replication protocol, so that
          // they take up slots and compete with other clients' commands. A client sends queries as
          // one-round reads only while it has no ordered call in flight, and the empty operation is
          // such a call.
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
        long maxDelayMillis = scheduler.random().nextInt(1_000, 30_000);
        double delayGrowth = scheduler.pick(List.of(0.2, 1.0, 1_000.0));
        delayRequests(first, envelope -> (long) Math.min(
            (double) maxDelayMillis, delayGrowth * Math.max(0, scheduler.millis() - from)));
        recoverRepeatedly(first);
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
          return victim.contains(key) ? RUN_MILLIS : 0;
        });
      }
      case STALE_TIMES -> giveStaleTimes(first);
      case FALSE_COUNTERS -> lieAboutAnAbsentReplica(sim.replica(1), last);
      default -> repeatReports(last.id());
    }
  }

  /**
   * Makes a replica delay requests. While it is the primary it also keeps ordering an old envelope,
   * so that it seems to make progress.
   */
  private void delayRequests(SimReplica faulty, ToLongFunction<Envelope> millis) {
    Deque<RequestDelayer> current = restartBehindDelayer(faulty, millis);
    scheduler.every(scheduler.random().nextInt(100, 900), () -> true, () -> {
      if (sim.cluster().primary(sim.highestView()).equals(faulty.id())) {
        current.element().orderOldEnvelope();
      }
    });
  }

  /**
   * Counts a replica as faulty, and restarts it behind a {@link RequestDelayer}. Each later process
   * of the replica gets a new delayer, and the first element of the returned deque is always the
   * current one.
   */
  private Deque<RequestDelayer> restartBehindDelayer(
      SimReplica faulty, ToLongFunction<Envelope> millis) {
    Deque<RequestDelayer> delayers = new ArrayDeque<>();
    sim.stopAsFaulty(faulty);
    faulty
        .build()
        .wrapNetwork(
            replica -> {
              delayers.push(new RequestDelayer(scheduler, replica, millis));
              return delayers.element();
            },
            peer -> true);
    faulty.start();
    return delayers;
  }

  /**
   * Has a faulty replica force new epochs by recovering, and checks that it never becomes the first
   * primary of one.
   */
  private void recoverRepeatedly(SimReplica faulty) {
    scheduler.every(scheduler.random().nextInt(20_000, 60_000), this::isRunning, () -> {
      if (!faulty.recovery().isDue()) {
        faulty.recover(false);
      }
    });
    sim.onEpoch(next -> ViolationError.check(
        !next.primary(0).equals(faulty.id()),
        Property.LIVE,
        () -> faulty.id() + " took the lead by forcing an epoch"));
  }

  /**
   * Has clients call for 5 s and pause for 30 s, in a cycle. After the first cycle, the primary
   * gives their batches times that are far in the past. Early in each pause it orders an old
   * envelope with the true time.
   */
  private void giveStaleTimes(SimReplica faulty) {
    Deque<RequestDelayer> current = restartBehindDelayer(faulty, envelope -> 0);
    long period = PAUSE_MILLIS + 5_000;
    clientsActive = () -> scheduler.millis() % period < period - PAUSE_MILLIS;
    scheduler.every(500, () -> true, () -> {
      long phase = scheduler.millis() % period;
      boolean isTruthful = scheduler.millis() < period || (phase >= 6_000 && phase < 7_000);
      faulty.forceTimeError(isTruthful ? 0 : -3_600_000);
      if (isTruthful && phase < 7_000) {
        current.element().orderOldEnvelope();
      }
    });
  }

  /**
   * Has a Byzantine replica force new epochs while a correct replica is down, and report that
   * replica's counter value wrongly by one window. The Byzantine replica falls silent once the
   * correct one is back. Checks that the correct replica has not had to spend a window of counter
   * values.
   */
  private void lieAboutAnAbsentReplica(SimReplica byzantine, SimReplica absent) {
    long error =
        scheduler.pick(List.of(-1L, 1L)) * sim.cluster().checkpointInterval().window();
    sim.stopAsFaulty(byzantine);
    byzantine
        .build()
        .falsifyCounters(seen -> IntStream.range(0, seen.size())
            .mapToObj(i -> Math.max(0, seen.get(i) + (i == absent.id().index() ? error : 0)))
            .toList());
    byzantine.start();
    // While the Byzantine replica restarts and the other is down, more than f replicas are missing.
    // So clients make no calls in that period.
    clientsActive = () -> scheduler.millis() < 4_000 || scheduler.millis() > 90_000;
    scheduler.after(8_000_000, absent::kill);
    scheduler.after(10_000_000, () -> byzantine.recover(false));
    scheduler.after(45_000_000, () -> byzantine.recover(false));
    scheduler.after(80_000_000, absent::start);
    scheduler.after(85_000_000, () -> {
      byzantine.kill();
      ViolationError.check(
          absent.counterValuesSpent() < sim.cluster().checkpointInterval().window(),
          Property.BOUND,
          () -> "a Byzantine replica made " + absent.id() + " spend " + absent.counterValuesSpent()
              + " counter values");
    });
  }

  /**
   * Captures a replica's first progress report, and replaces the replica by a
   * {@link ReportRepeater} that repeats it.
   */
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
    if (clientsActive.getAsBoolean()) {
      calls.add(
          client.id().equals(SimKeys.READER) || scheduler.chance(0.3)
              ? oracle.read(client, scheduler.chance(0.2))
              : oracle.write(client, false, scheduler.random().nextInt(200)));
    }
  }

  /**
   * Checks that commands whose agreed time is over 20 s old stop within one view-change timeout of
   * the first. The first such batch cannot be undone, but it must get its primary replaced.
   */
  private void onAgreedTime(long agreedMillis) {
    long age = scheduler.clock(() -> 0).wallMillis() - agreedMillis;
    if (fault == RareEvent.STALE_TIMES && age > 2 * Host.SKEW_MILLIS) {
      staleSince = OptionalLong.of(staleSince.orElse(scheduler.millis()));
      if (scheduler.millis() - staleSince.getAsLong()
          > OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS) {
        violationInService = new ViolationError(
            Property.LIVE, "commands still run at a time that is " + age + " ms old");
      }
    }
  }

  private void check() {
    oracle.verify();
    if (violationInService != null) {
      throw violationInService;
    }
    calls.removeIf(call -> call.outcome().map(this::requireDone).isPresent());
  }

  private CallOutcome requireDone(CallOutcome outcome) {
    ViolationError.check(
        outcome instanceof CallOutcome.Done,
        Property.LIVE,
        () -> "with " + EnumNames.of(fault) + ", a correct client's call ended at "
            + scheduler.millis() + " ms as " + outcome);
    return outcome;
  }

  /**
   * Checks that an admin can revoke the faulty client while that client keeps loading the cluster.
   */
  private void revokeTheFaultyClient() {
    SimOperator operator = new SimOperator(sim);
    SimReconfigurationPlan plan =
        new SimReconfigurationPlan(sim).revokeClient(SimKeys.FAULTY_CLIENT);
    SimOperator.ReadinessPoll poll =
        operator.pollReadiness(plan.change(), RenewalVote.lifetimeSlots(sim.cluster()));
    sim.await("all replicas are ready", () -> poll.silent().isEmpty());
    poll.close();
    operator.submit(poll.toCommand(plan), outcome -> {});
    ViolationError.check(
        scheduler.runUntil(() -> sim.cluster().epoch() > 0, 2 * TIMEOUT_MILLIS),
        Property.LIVE,
        () -> "with " + EnumNames.of(fault) + ", the client could not be revoked");
  }
}
