package dev.tagma.internal.sim.fault;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.sim.byzantine.ByzantineAdmin;
import dev.tagma.internal.sim.check.ApprovalOracle;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.ViolationError;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.protocol.RareEvent;
import dev.tagma.internal.yaml.EnumNames;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * The two correct admins of a {@code RandomRun} in which two of three admins must approve. They
 * propose changes without waiting for each other's, and approve them at once, late or never. The
 * third admin is a {@link ByzantineAdmin}, of whose proposals they approve at most the backups.
 */
public final class RandomProposer {
  /** The most changes that are proposed at once, since each may keep new machines running. */
  private static final int MAX_PENDING = 3;

  /** For how long an admin asks the replicas about a change before it gives up. */
  private static final int POLL_MILLIS = 400;

  private static final int POLL_STEP_MILLIS = 20;

  private final Simulation sim;
  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final FaultInjector faultInjector;
  private final ApprovalOracle oracle;
  private final Supplier<SimReconfigurationPlan> plans;
  private final Set<RareEvent> events;
  private final BiConsumer<Principal, String> traceRecorder;
  private final List<SimOperator> admins;
  private final ByzantineAdmin byzantine;

  /** The probability that a correct admin approves a new proposal at once. */
  private final double promptness;

  /** The plan of each proposed change that may still be carried out, by the proposal's id. */
  private final Map<Digest, SimReconfigurationPlan> pending = new LinkedHashMap<>();

  /** Whether the correct admins approve the Byzantine admin's backups in this run. */
  private final boolean approvesBackups;

  private final Set<Digest> approvedBackups = new HashSet<>();

  /** How many changes have been sent as proposals, and have no outcome yet. */
  private int proposing;

  /** How many commands, polls and delayed steps of the correct admins have not ended. */
  private int underWay;

  /**
   * Creates the three admins.
   *
   * @param plans gives a change to propose, for the latest epoch
   */
  public RandomProposer(
      Simulation sim,
      FaultInjector faultInjector,
      ApprovalOracle oracle,
      Supplier<SimReconfigurationPlan> plans,
      Set<RareEvent> events,
      BiConsumer<Principal, String> traceRecorder) {
    this.sim = sim;
    this.faultInjector = faultInjector;
    this.oracle = oracle;
    this.plans = plans;
    this.events = events;
    this.traceRecorder = traceRecorder;
    scheduler = sim.scheduler();
    random = scheduler.random();
    promptness = scheduler.pick(List.of(0.0, 0.3, 0.7));
    approvesBackups = random.nextBoolean();
    admins =
        List.of(new SimOperator(sim, SimKeys.ADMIN), new SimOperator(sim, SimKeys.SECOND_ADMIN));
    byzantine = new ByzantineAdmin(sim, oracle, faultInjector::isByzantine);
    sim.joinEveryEpoch(SimKeys.FAULTY_ADMIN, byzantine);
  }

  public void actAsByzantineAdmin() {
    // This admin may leave out the answer of any replica.
    sim.replicas().stream()
        .filter(faultInjector::countsAsFaulty)
        .forEach(faultInjector::onSilentAtReconfiguration);
    byzantine.act();
  }

  /** Has a correct admin propose a change, answer a proposal, or ask for another primary. */
  public void act() {
    giveUpLapsedPlans();
    SimOperator admin = scheduler.pick(admins);
    if (!admin.isIdle()) {
      return;
    }
    List<Proposal> answerable = oracle.proposals().stream()
        .filter(each -> !each.proposer().equals(SimKeys.FAULTY_ADMIN))
        .filter(each -> pending.containsKey(each.id()) || scheduler.chance(0.3))
        .toList();
    oracle.proposals().stream()
        .filter(each ->
            each.action() instanceof ProposedAction.Backup && !oracle.hasLapsedByEpoch(each.id()))
        .filter(each -> approvesBackups && approvedBackups.add(each.id()))
        .forEach(backup -> approve(admin, backup));
    int choice = random.nextInt(12);
    if (choice == 0) {
      traceRecorder.accept(admin.id(), "asks the primary to step down");
      admin.stepDown();
    } else if (choice == 1 && !answerable.isEmpty()) {
      reject(admin, scheduler.pick(answerable));
    } else if ((choice < 5 || pending.size() + proposing >= MAX_PENDING) && !answerable.isEmpty()) {
      Proposal proposal = scheduler.pick(answerable);
      approve(otherThan(proposal.proposer()), proposal);
    } else if (pending.size() + proposing < MAX_PENDING) {
      propose(admin, plans.get(), scheduler.chance(0.3), this::approveSoonerOrLater);
    }
  }

  /**
   * Runs the healed cluster until every command has ended, and then until the correct admins have
   * carried out one more change. Whatever the Byzantine admin has left behind must not prevent
   * that.
   */
  public void finish() {
    oracle.proposals().stream()
        .filter(proposal -> pending.containsKey(proposal.id()) && random.nextBoolean())
        .forEach(proposal -> approve(otherThan(proposal.proposer()), proposal));
    sim.await("every admin command has its outcome", () -> underWay == 0 && byzantine.isIdle());
    Set<Digest> last = new HashSet<>();
    BooleanSupplier isDone = () -> last.stream().anyMatch(oracle::hasBegunAnEpoch);
    scheduler.every(1_000, () -> !isDone.getAsBoolean(), () -> {
      if (underWay == 0 && !isDone.getAsBoolean()) {
        // It is forced, since replicas that have stopped for good are silent.
        propose(admins.get(0), new SimReconfigurationPlan(sim), true, proposal -> {
          last.add(proposal.id());
          approve(admins.get(1), proposal);
        });
      }
    });
    sim.await("two admins have made a last change", () -> isDone.getAsBoolean() && underWay == 0);
    giveUpLapsedPlans();
  }

  private void propose(
      SimOperator admin, SimReconfigurationPlan plan, boolean force, Consumer<Proposal> then) {
    ProposedAction.Change action = ProposedAction.Change.of(
        plan.old(),
        plan.change(),
        plan.newMachines().stream().map(SimReplica::id).toList(),
        force,
        OptionalLong.empty());
    ConfigChange change = action.change();
    traceRecorder.accept(
        admin.id(),
        "proposes a change to epoch %s: %s with f=%s"
            .formatted(change.epoch(), EnumNames.of(change.protocol()), change.f()));
    proposing++;
    submit(admin, new AdminCommand.Propose(action), outcome -> {
      proposing--;
      ApprovalOracle.result(outcome)
          .ifPresentOrElse(
              proposal -> {
                pending.put(proposal.id(), plan);
                then.accept(proposal);
              },
              () -> plan.newMachines().forEach(sim::stopAsFaulty));
    });
  }

  /** Has the other correct admin approve a new proposal at once, after up to 2.5 s, or not now. */
  private void approveSoonerOrLater(Proposal proposal) {
    giveUpLapsedPlans();
    if (pending.containsKey(proposal.id()) && pending.size() > 1) {
      events.add(RareEvent.COMPETING_PROPOSALS);
    }
    boolean isPrompt = scheduler.chance(promptness);
    if (isPrompt || scheduler.chance(0.7)) {
      after(
          isPrompt ? 0 : random.nextInt(2_500),
          () -> approve(otherThan(proposal.proposer()), proposal));
    }
  }

  private void reject(SimOperator admin, Proposal proposal) {
    traceRecorder.accept(admin.id(), "rejects a proposal of " + proposal.proposer());
    submit(admin, new AdminCommand.Reject(proposal.id()), outcome -> {
      if (admin.id().equals(proposal.proposer()) && outcome instanceof CallOutcome.Done) {
        giveUp(proposal.id());
      }
    });
  }

  private void approve(SimOperator admin, Proposal proposal) {
    giveUpLapsedPlans();
    if (proposal.action() instanceof ProposedAction.Change proposed
        && pending.containsKey(proposal.id())) {
      ConfigChange change = proposed.forEpoch(
          sim.cluster(),
          new ReplicaId(random.nextInt(proposed.change().members().size())));
      approveOnceReady(admin, proposal, change, admin.pollReadiness(change, 1_000), POLL_MILLIS);
    } else {
      submitApproval(admin, new AdminCommand.Approve(proposal.id()));
    }
  }

  /**
   * Approves a change once a quorum has answered, and every correct replica that keeps its stream.
   * A silent one might get a wrong start value, and then count against f.
   */
  private void approveOnceReady(
      SimOperator admin,
      Proposal proposal,
      ConfigChange change,
      SimOperator.ReadinessPoll poll,
      int millisLeft) {
    ClusterConfig old = sim.cluster();
    boolean isOpen = pending.containsKey(proposal.id()) && change.epoch() == old.epoch() + 1;
    if (isOpen
        && poll.answers().size() >= old.quorum()
        && poll.silent().stream()
            .allMatch(id -> id.index() >= change.members().size()
                || !change.applyTo(old).continuesStream(id, old)
                || faultInjector.countsAsFaulty(id))) {
      poll.close();
      if (scheduler.chance(0.15)) {
        // The primary may then execute the approval speculatively, and have to roll it back.
        faultInjector.isolatePrimary();
      }
      submitApproval(
          admin, new AdminCommand.Approve(proposal.id(), change.firstPrimary(), poll.answers()));
    } else if (isOpen && millisLeft > 0) {
      after(
          POLL_STEP_MILLIS,
          () -> approveOnceReady(admin, proposal, change, poll, millisLeft - POLL_STEP_MILLIS));
    } else {
      poll.close();
    }
  }

  private void submitApproval(SimOperator admin, AdminCommand.Approve approval) {
    traceRecorder.accept(admin.id(), "approves a proposal");
    submit(admin, approval, outcome -> {
      if (outcome instanceof CallOutcome.Threw) {
        events.add(RareEvent.REFUSED_CHANGE);
      }
      if (outcome.equals(new CallOutcome.Threw(Proposal.NOT_OPEN))) {
        giveUp(approval.id());
      }
    });
  }

  private void giveUpLapsedPlans() {
    List.copyOf(pending.keySet()).stream().filter(oracle::hasLapsedByEpoch).forEach(this::giveUp);
  }

  /** Forgets a proposal that is no longer open, and stops its new machines unless it was made. */
  private void giveUp(Digest id) {
    SimReconfigurationPlan plan = pending.remove(id);
    if (plan != null && !oracle.hasBegunAnEpoch(id)) {
      plan.newMachines().forEach(sim::stopAsFaulty);
    }
  }

  private SimOperator otherThan(ClientId proposer) {
    return admins.get(admins.get(0).id().equals(proposer) ? 1 : 0);
  }

  private void submit(SimOperator admin, AdminCommand command, Consumer<CallOutcome> then) {
    underWay++;
    admin.submit(command, oracle.watch(admin.id(), command).andThen(outcome -> {
      underWay--;
      ViolationError.check(
          outcome instanceof CallOutcome.Done || outcome instanceof CallOutcome.Threw,
          ViolationError.Property.LIVE,
          () -> "an admin command ended as " + outcome);
      then.accept(outcome);
    }));
  }

  private void after(long millis, Runnable step) {
    underWay++;
    scheduler.after(1_000 * millis, () -> {
      underWay--;
      step.run();
    });
  }
}
