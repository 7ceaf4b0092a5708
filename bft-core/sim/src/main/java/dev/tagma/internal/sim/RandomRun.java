package dev.tagma.internal.sim;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.sim.byzantine.ByzantineClient;
import dev.tagma.internal.sim.check.ApprovalOracle;
import dev.tagma.internal.sim.check.CollectionObserver;
import dev.tagma.internal.sim.check.NetworkChecker;
import dev.tagma.internal.sim.check.VouchingObserver;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.fault.FaultInjector;
import dev.tagma.internal.sim.fault.RandomProposer;
import dev.tagma.internal.sim.fault.RandomReconfigurer;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.fault.SimWatchdogs;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.sim.protocol.RunMode;
import dev.tagma.internal.sim.trace.Trace;
import dev.tagma.internal.sim.workload.Workload;
import dev.tagma.internal.yaml.EnumNames;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.OptionalInt;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The run of one seed with random faults. Clients make calls while a {@link FaultInjector} injects
 * faults. Then the faults end, after which every call must complete and all correct replicas must
 * reach the same state.
 */
public final class RandomRun implements SeededRun {
  private static final long FAULT_PHASE_MILLIS = 4_000;
  private static final int MAX_OUTSTANDING_CALLS = 24;

  /**
   * The summary of a run that passed.
   *
   * @param commands how many commands took effect
   * @param fingerprint a hash of every delivered message and its time, which shows whether two runs
   *     were identical
   */
  public record Report(long commands, Set<RareEvent> events, long fingerprint) {}

  private final long seed;
  private final Scheduler scheduler;
  private final Workload workload;
  private final Simulation sim;
  private final NetworkChecker networkChecker;
  private final FaultInjector faultInjector;
  private final List<SimClient> clients = new ArrayList<>();
  private final Set<RareEvent> events = EnumSet.noneOf(RareEvent.class);
  /**
   * Records a fault or an admin's action in the trace. It does nothing unless the run is traced.
   */
  private BiConsumer<Principal, String> traceRecorder = (who, what) -> {};

  private final RunMode mode;
  private final @Nullable RandomReconfigurer reconfigurer;
  private final @Nullable SimWatchdogs watchdogs;
  private final ApprovalOracle approvalOracle;

  /** The cluster's three admins, or null if it has only one. */
  private final @Nullable RandomProposer proposer;

  private @Nullable SimClient guest;
  /** How many clients, at the start of {@code clients}, make the workload's random calls. */
  private int workloadClients;

  private boolean faultsActive = true;

  public RandomRun(ProtocolKind protocol, int f, long seed, Workload workload) {
    this(protocol, f, seed, workload, RunMode.PLAIN);
  }

  public RandomRun(ProtocolKind protocol, int f, long seed, Workload workload, RunMode mode) {
    this.mode = mode;

    this.seed = seed;
    this.workload = workload;

    scheduler = new Scheduler(seed);
    SplittableRandom random = scheduler.random();
    CheckpointInterval checkpointInterval = scheduler.chance(0.85)
        ? new CheckpointInterval(random.nextInt(1, 6), random.nextInt(1 << 10, 32 << 10))
        : new CheckpointInterval(40, 1 << 20);
    int witnesses = scheduler.chance(0.4) ? protocol.maxWitnesses(f) : 0;
    SimKeys keys = new SimKeys(
        protocol,
        f,
        witnesses,
        checkpointInterval,
        scheduler.pick(List.of(UsigForm.values())),
        0,
        mode == RunMode.RECOVERIES && (protocol.needsUsig() || scheduler.chance(0.5))
            ? UsigBackend.DAEMON
            : UsigBackend.NONSECURE);
    if (mode != RunMode.PLAIN && scheduler.chance(mode == RunMode.EPOCHS ? 0.75 : 0.5)) {
      keys.withThreeAdmins(
          new ApprovalRules(OptionalInt.empty(), scheduler.pick(List.of(1, 2, 3_600))));
    }
    sim = new Simulation(scheduler, keys, random.nextInt(200, 600), () -> workload.service(true));
    sim.onEpoch(next -> workload.onProtocol(next.protocol()));
    sim.lowerVouchingThresholdsAtRandom();
    networkChecker = new NetworkChecker(sim);
    faultInjector = new FaultInjector(sim, workload, events, this::recordInTrace);
    approvalOracle = new ApprovalOracle(sim, events, mode == RunMode.RECOVERIES);
    reconfigurer = mode == RunMode.EPOCHS
        ? new RandomReconfigurer(sim, faultInjector, approvalOracle, events, this::recordInTrace)
        : null;
    watchdogs = mode == RunMode.RECOVERIES
        ? new SimWatchdogs(sim, faultInjector, workload, events, this::recordInTrace)
        : null;
    if (reconfigurer != null) {
      proposer = reconfigurer.proposer().orElse(null);
    } else {
      proposer = keys.cluster().approvalsNeeded() == 1
          ? null
          : new RandomProposer(
              sim,
              faultInjector,
              approvalOracle,
              () -> RandomReconfigurer.addOrRevokeGuest(new SimReconfigurationPlan(sim)),
              events,
              this::recordInTrace);
    }
  }

  @Override
  public Trace trace() {
    Trace trace = new Trace(sim);
    sim.network().tap(trace);
    traceRecorder = trace::addEvent;
    return trace;
  }

  @Override
  public Report run() {
    return runReportingSeed(sim.keys().cluster(), mode, seed, this::runToEnd);
  }

  /** Performs a run, and adds to any failure the protocol, f, mode and seed that reproduce it. */
  static Report runReportingSeed(
      ClusterConfig cluster, RunMode mode, long seed, Supplier<Report> body) {
    try {
      return body.get();
    } catch (ViolationError | RuntimeException e) {
      throw new AssertionError(
          "%s with f=%s%s fails on seed %s: %s"
              .formatted(
                  EnumNames.of(cluster.protocol()),
                  cluster.f(),
                  mode == RunMode.PLAIN ? "" : " and " + EnumNames.of(mode),
                  seed,
                  e instanceof ViolationError ? e.getMessage() : e),
          e);
    }
  }

  /**
   * Runs the seed for a random part of the fault phase, with no Byzantine replica and no damaged
   * data. Then it cuts the power of every machine, and returns the stopped cluster.
   */
  public Simulation runUntilPowerCut() {
    faultInjector.limitToBenignFaults();
    begin();
    scheduler.runFor(scheduler.random().nextLong(FAULT_PHASE_MILLIS));
    sim.replicas().forEach(SimReplica::cutPower);
    sim.replicas().forEach(SimReplica::healDisk);
    return sim;
  }

  /** Starts the replicas and the clients, and schedules the calls, the faults and the checks. */
  private void begin() {
    sim.network().tap(networkChecker);
    sim.network().tap(approvalOracle);
    sim.network().tap(new VouchingObserver(sim, events));
    sim.network().tap(new CollectionObserver(sim, events));
    faultInjector.addMachines(sim.replicas(), sim.cluster().f());
    sim.heal();
    SplittableRandom random = scheduler.random();
    for (int i = random.nextInt(1, 5); i > 0; i--) {
      clients.add(sim.newClient(
          scheduler.chance(0.15) ? SimKeys.READER : scheduler.pick(SimKeys.WRITERS),
          scheduler.chance(0.3) ? random.nextInt(100, 1500) : 600_000));
    }
    workload.requiredClients().forEach(id -> clients.add(sim.newClient(id, 600_000)));
    workloadClients = clients.size();
    if (scheduler.chance(0.5)) {
      // This client has no commands of its own to wait for, so its queries are one-round reads
      // whenever those are possible.
      SimClient reader = sim.newClient(SimKeys.READER, 600_000);
      clients.add(reader);
      scheduler.every(random.nextInt(10, 60), () -> faultsActive, () -> {
        if (reader.outstanding() == 0) {
          // The first query of a burst goes alone, and the others share a partial round.
          for (int left = scheduler.chance(0.2) ? 5 : 1; left > 0; left--) {
            workload.callQuery(reader, scheduler);
          }
        }
      });
    }
    if (scheduler.chance(0.4)) {
      ByzantineClient byzantineClient = new ByzantineClient(sim, workload);
      sim.joinEveryEpoch(SimKeys.FAULTY_CLIENT, byzantineClient);
      scheduler.every(random.nextInt(30, 200), () -> faultsActive, byzantineClient::act);
      events.add(RareEvent.BYZANTINE_CLIENT);
    }
    scheduler.every(random.nextInt(8, 30), () -> faultsActive, this::makeCalls);
    scheduler.every(random.nextInt(60, 500), () -> faultsActive, faultInjector::injectFault);
    scheduler.every(
        random.nextInt(60, 500), () -> faultsActive, faultInjector::varyByzantineBehaviour);
    scheduler.every(100, () -> true, this::check);
    if (reconfigurer != null) {
      scheduler.every(
          random.nextInt(50, 400),
          () -> faultsActive,
          proposer == null ? reconfigurer::act : proposer::act);
      scheduler.every(random.nextInt(20, 80), () -> faultsActive, this::callAsGuest);
    }
    if (watchdogs != null) {
      scheduler.every(random.nextInt(100, 500), () -> faultsActive, watchdogs::act);
      if (proposer != null) {
        scheduler.every(random.nextInt(300, 1_000), () -> faultsActive, proposer::act);
      }
    }
    if (proposer != null) {
      scheduler.every(random.nextInt(30, 200), () -> faultsActive, proposer::actAsByzantineAdmin);
    }
  }

  private Report runToEnd() {
    begin();
    scheduler.runFor(watchdogs == null ? FAULT_PHASE_MILLIS : 2 * FAULT_PHASE_MILLIS);

    faultsActive = false;
    recordInTrace(sim.correct().get(0).id(), "and all others are healed");
    faultInjector.endFaults();
    finish();
    recordIfPositive(RareEvent.VIEW_CHANGE, sim.hasChangedView() ? 1 : 0);
    recordIfPositive(RareEvent.STATE_TRANSFER, sim.network().stateParts());
    events.addAll(networkChecker.events());
    recordIfPositive(RareEvent.ROLLBACK, sim.hasRolledBack() ? 1 : 0);
    recordIfPositive(RareEvent.WITNESSES, sim.keys().cluster().witnesses());
    recordIfPositive(
        RareEvent.CHECKPOINT,
        sim.status(sim.correctMembers().get(0).id().index())
            .orElseThrow()
            .stored()
            .slot());
    sim.replicas()
        .forEach(replica -> recordIfPositive(RareEvent.TORN_LOG, replica.disk().tornFiles()));
    sim.replicas().forEach(replica -> recordIfPositive(RareEvent.DAMAGED_STATE, replica.repairs()));
    return new Report(workload.commandsExecuted(), events, sim.network().fingerprint());
  }

  /**
   * Checks liveness once the faults have ended: all calls end, new calls complete, and the replicas
   * converge.
   */
  private void finish() {
    if (reconfigurer != null) {
      reconfigurer.finish();
    }
    if (watchdogs != null) {
      watchdogs.finish();
      if (proposer != null) {
        proposer.finish();
      }
    }
    sim.await(
        "every call has ended",
        () -> clients.stream().allMatch(client -> client.outstanding() == 0));
    for (SimClient.SimCall call :
        workload.lastCalls(sim.newClient(SimKeys.WRITERS.get(0), 600_000), scheduler)) {
      CallOutcome outcome = sim.await(call);
      ViolationError.check(
          outcome instanceof CallOutcome.Done || outcome instanceof CallOutcome.Threw,
          ViolationError.Property.LIVE,
          () -> "a call on a healed cluster ended as " + outcome);
    }
    sim.awaitAgreement();
    check();
  }

  private void recordIfPositive(RareEvent event, long times) {
    if (times > 0) {
      events.add(event);
    }
  }

  private void makeCalls() {
    SimClient client = scheduler.pick(clients.subList(0, workloadClients));
    for (int i = scheduler.random().nextInt(1, 5);
        i > 0 && client.outstanding() < MAX_OUTSTANDING_CALLS;
        i--) {
      workload.call(client, scheduler);
    }
  }

  /** Makes a call as the guest client, which reconfigurations add and revoke. */
  private void callAsGuest() {
    if ((guest == null || guest.isRevoked())
        && sim.cluster().keysOf(RandomReconfigurer.GUEST) != null) {
      guest = sim.newClient(RandomReconfigurer.GUEST, 600_000);
      clients.add(guest);
    }
    if (guest != null && guest.outstanding() < MAX_OUTSTANDING_CALLS) {
      workload.call(guest, scheduler);
    }
  }

  private void recordInTrace(Principal who, String what) {
    traceRecorder.accept(who, what);
  }

  /**
   * Throws any violation that the workload or the approval oracle has found, and checks the size of
   * each correct replica's log.
   */
  private void check() {
    workload.verify();
    approvalOracle.verify();
    for (SimReplica replica : sim.correct()) {
      long bytes = replica.disk().bytes();
      ViolationError.check(
          bytes <= replica.logBound().bytes(workload.largestCall()),
          ViolationError.Property.BOUND,
          () -> replica.id() + "'s log has " + bytes + " bytes");
    }
  }
}
