package dev.tagma.internal.sim.fault;

import dev.tagma.Caller;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.sim.check.ApprovalOracle;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.yaml.EnumNames;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes random configuration changes during a {@code RandomRun}, while the faults go on. If the
 * cluster has one admin, one or two of its processes work without knowing of each other, so their
 * commands may compete to end the same epoch. If it has three, a {@link RandomProposer} takes the
 * changes through proposals. The admins never leave an epoch with more than f faulty replicas.
 * Unlike real admins, they know exactly which replicas are faulty.
 */
public final class RandomReconfigurer {
  /** A client that reconfigurations add and revoke again and again. */
  public static final ClientId GUEST = new ClientId("guest");

  private static final long COPY_EPOCHS_MILLIS = 2_000;

  private final Simulation sim;
  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final FaultInjector faultInjector;
  private final Set<RareEvent> events;
  private final BiConsumer<Principal, String> traceRecorder;
  /** The admins that have no reconfiguration under way. */
  private final List<SimOperator> idle = new ArrayList<>();

  private final int operators;
  private final ApprovalOracle oracle;

  /** The cluster's three admins, or null if it has only one. */
  private final @Nullable RandomProposer proposer;

  /** The changes that were reported to an admin as done, by the epoch that each begins. */
  private final Map<Long, ConfigChange> confirmedChanges = new HashMap<>();

  public RandomReconfigurer(
      Simulation sim,
      FaultInjector faultInjector,
      ApprovalOracle oracle,
      Set<RareEvent> events,
      BiConsumer<Principal, String> traceRecorder) {
    this.sim = sim;
    this.faultInjector = faultInjector;
    this.events = events;
    this.traceRecorder = traceRecorder;
    scheduler = sim.scheduler();
    random = scheduler.random();
    this.oracle = oracle;
    proposer = sim.cluster().approvalsNeeded() == 1
        ? null
        : new RandomProposer(sim, faultInjector, oracle, this::randomPlan, events, traceRecorder);
    operators = proposer == null ? random.nextInt(1, 3) : 0;
    Stream.generate(() -> new SimOperator(sim)).limit(operators).forEach(idle::add);
  }

  /** Returns the cluster's three admins, which act in place of {@link #act}, if it has three. */
  public Optional<RandomProposer> proposer() {
    return Optional.ofNullable(proposer);
  }

  /**
   * Has an idle admin ask the primary to step down, order a checkpoint, or attempt a random
   * reconfiguration.
   */
  public void act() {
    if (idle.isEmpty()) {
      return;
    }
    switch (random.nextInt(10)) {
      case 0 -> {
        traceRecorder.accept(SimKeys.ADMIN, "asks the primary to step down");
        idle.get(0).stepDown();
      }
      case 1 -> idle.get(0).submit(new AdminCommand.Checkpoint(), outcome -> {});
      default -> attempt(idle.remove(0), randomPlan());
    }
  }

  /**
   * Runs the healed cluster until every reconfiguration has ended. Checks that each epoch of a
   * single admin began with a change that was reported to it as done, and that all retiring
   * replicas leave.
   */
  public void finish() {
    scheduler.every(COPY_EPOCHS_MILLIS, () -> true, this::copyEpochsToStranded);
    proposer().ifPresent(RandomProposer::finish);
    sim.await("every admin command has its outcome", () -> idle.size() == operators);
    sim.await("the last epoch has begun", () -> sim.epochs().number() >= confirmedChanges.size());
    for (EpochCertificate certificate : sim.epochs().certificatesSince(0)) {
      ConfigChange change = certificate.closing().change();
      ViolationError.check(
          proposer != null || change.withoutAuthors().equals(confirmedChanges.get(change.epoch())),
          ViolationError.Property.VALID,
          () -> "epoch " + change.epoch() + " is not one that an admin was told of");
      // Three admins always make a last change after the faults, which is no rare event.
      if (proposer == null || change.epoch() < sim.epochs().number()) {
        recordEvents(
            sim.epochs().configAt(change.epoch() - 1), sim.epochs().configAt(change.epoch()));
      }
    }
    sim.await(
        "all who were left out have retired", () -> sim.correct().equals(sim.correctMembers()));
    recordEvents(
        RareEvent.STATE_FROM_A_RETIRING_REPLICA, sim.network().statePartsFromRetiring() > 0);
    recordEvents(
        RareEvent.MISSED_EPOCH, sim.replicas().stream().anyMatch(each -> each.missedEpochs() > 0));
  }

  /** Returns a random plan that leaves at most f faulty replicas in the next epoch. */
  private SimReconfigurationPlan randomPlan() {
    SimReconfigurationPlan plan = new SimReconfigurationPlan(sim);
    ClusterConfig old = plan.old();
    int f = old.f();
    if (scheduler.chance(0.35)) {
      ProtocolKind protocol =
          scheduler.chance(0.6) ? scheduler.pick(List.of(ProtocolKind.values())) : old.protocol();
      f = scheduler.chance(0.3) ? random.nextInt(1, Math.max(2, f) + 1) : f;
      plan.reshape(
          protocol, f, random.nextBoolean() ? 0 : random.nextInt(protocol.maxWitnesses(f) + 1));
    }
    double replaceChance = scheduler.pick(List.of(0.0, 0.0, 0.0, 0.0, 0.0, 0.3, 0.3, 1.0));
    double rotateChance = scheduler.pick(List.of(0.0, 0.0, 0.3, 1.0));
    int faultyAllowance = f;
    for (SimReplica machine : plan.members()) {
      int index = machine.id().index();
      if (!machine.isMemberOf(old)) {
        continue;
      }
      boolean faulty = faultInjector.countsAsFaulty(machine);
      if (faultInjector.hasStopped(machine) && (faultyAllowance == 0 || scheduler.chance(0.7))) {
        plan.wipe(index);
      } else if ((faulty && faultyAllowance == 0) || scheduler.chance(replaceChance)) {
        plan.replace(index);
      } else {
        faultyAllowance -= faulty ? 1 : 0;
        if (scheduler.chance(rotateChance)) {
          plan.rotateKeys(index);
        }
        if (scheduler.chance(0.05)) {
          plan.renewCounter(index);
        }
      }
    }
    faultInjector.addMachines(plan.newMachines(), faultyAllowance);
    plan.setFirstPrimary(random.nextInt(plan.members().size()));
    if (scheduler.chance(0.05)) {
      plan.switchUsigForm();
    }
    if (scheduler.chance(0.15)) {
      plan.addClient(scheduler.pick(SimKeys.WRITERS), Caller.Role.READ_WRITE);
    }
    return scheduler.chance(0.5) ? addOrRevokeGuest(plan) : plan;
  }

  /** Adds {@link #GUEST} to a plan, or revokes it if it is a client already. */
  public static SimReconfigurationPlan addOrRevokeGuest(SimReconfigurationPlan plan) {
    return plan.old().keysOf(GUEST) == null
        ? plan.addClient(GUEST, Caller.Role.READ_WRITE)
        : plan.revokeClient(GUEST);
  }

  /**
   * Polls the replicas about a plan for a short while, and submits the plan if at least f+1 are
   * ready. Some attempts allow so few slots for ordering that their command may come too late.
   */
  private void attempt(SimOperator operator, SimReconfigurationPlan plan) {
    SimOperator.ReadinessPoll poll =
        operator.pollReadiness(plan.change(), scheduler.chance(0.15) ? random.nextInt(30) : 1_000);
    scheduler.after(random.nextInt(80_000, 400_000), () -> {
      poll.close();
      if (!poll.hasQuorum()) {
        abandon(operator, plan);
        return;
      }
      poll.silent().stream()
          .filter(replica -> replica.index() < plan.members().size())
          .forEach(replica -> handleSilentReplica(plan, plan.members().get(replica.index())));
      AdminCommand.Reconfigure command = poll.toCommand(plan);
      ConfigChange change = command.change();
      traceRecorder.accept(
          SimKeys.ADMIN,
          "submits the change to epoch %s: %s with f=%s"
              .formatted(change.epoch(), EnumNames.of(change.protocol()), change.f()));
      operator.submit(
          command,
          oracle
              .watch(operator.id(), command)
              .andThen(outcome -> onOutcome(operator, plan, change, outcome)));
    });
  }

  /**
   * Handles a replica that did not answer the poll. If it kept its counter, it might get a wrong
   * start value and have to stop. So it gets a new counter, unless it counts as faulty already.
   */
  private void handleSilentReplica(SimReconfigurationPlan plan, SimReplica silent) {
    if (faultInjector.countsAsFaulty(silent)) {
      faultInjector.onSilentAtReconfiguration(silent);
    } else {
      plan.renewCounter(silent.id().index());
    }
  }

  private void onOutcome(
      SimOperator operator, SimReconfigurationPlan plan, ConfigChange change, CallOutcome outcome) {
    if (outcome instanceof CallOutcome.Done) {
      ViolationError.check(
          confirmedChanges.put(change.epoch(), change) == null,
          ViolationError.Property.ONCE,
          () -> "two admin commands began epoch " + change.epoch());
      idle.add(operator);
    } else {
      ViolationError.check(
          outcome instanceof CallOutcome.Threw,
          ViolationError.Property.LIVE,
          () -> "an admin command ended as " + outcome);
      events.add(RareEvent.REFUSED_CHANGE);
      abandon(operator, plan);
    }
  }

  private void abandon(SimOperator operator, SimReconfigurationPlan plan) {
    plan.newMachines().forEach(sim::stopAsFaulty);
    idle.add(operator);
  }

  /**
   * Copies the latest epochs to the replicas and clients that cannot learn of them over the
   * network, as an operator would copy the files.
   */
  private void copyEpochsToStranded() {
    EpochChain latest = sim.epochs();
    List<SimReplica> members = sim.correctMembers();
    if (members.stream().noneMatch(member -> member.epochs().number() == latest.number())) {
      return;
    }
    for (SimReplica machine : sim.correct()) {
      if (isStranded(
              machine.epochs(),
              members.stream().filter(each -> !each.equals(machine)).toList())
          && machine.credentials().areKnownTo(latest)) {
        machine.enterEpoch(latest);
      }
    }
    sim.clients().stream()
        .filter(client -> !client.isRevoked() && isStranded(client.epochs(), members))
        .forEach(client -> client.enterEpoch(latest));
  }

  /**
   * Returns whether a process that knows only the given epochs is behind, and has the address of no
   * correct member that could tell it of a later epoch.
   */
  private boolean isStranded(EpochChain known, List<SimReplica> members) {
    List<Address> addresses =
        known.current().members().stream().map(ClusterConfig.Member::address).toList();
    return known.number() < sim.epochs().number()
        && members.stream()
            .noneMatch(member -> addresses.contains(member.credentials().address())
                && member.epochs().number() > known.number());
  }

  private void recordEvents(ClusterConfig old, ClusterConfig next) {
    events.add(RareEvent.NEW_EPOCH);
    recordEvents(RareEvent.NEW_PROTOCOL, next.protocol() != old.protocol());
    recordEvents(RareEvent.NEW_F, next.f() != old.f());
    recordEvents(RareEvent.WITNESSES, next.witnesses() > 0);
    recordEvents(
        RareEvent.REVOKED_CLIENT,
        !next.clients().keySet().containsAll(old.clients().keySet()));
    for (SimReplica machine : sim.replicas()) {
      ReplicaId id = machine.id();
      if (machine.isMemberOf(next) && id.index() < old.size()) {
        boolean stays = machine.isMemberOf(old);
        recordEvents(RareEvent.NEW_MACHINE, !stays);
        recordEvents(
            RareEvent.NEW_KEYS,
            stays && !next.member(id).keys().equals(old.member(id).keys()));
        recordEvents(RareEvent.KEPT_COUNTER, next.member(id).usigStart() > 0);
      }
    }
  }

  private void recordEvents(RareEvent event, boolean happened) {
    if (happened) {
      events.add(event);
    }
  }
}
