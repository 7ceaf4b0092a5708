package dev.tagma.internal.sim;

import dev.tagma.Caller;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.yaml.Spelling;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/**
 * Changes a random run's cluster at random, while the faults go on. Two admins work without knowing
 * of each other, so that decrees compete for the end of one epoch. Like careful ones they leave no
 * epoch with more than f faulty replicas, though they know better which those are.
 */
final class Reconfigurer {
  /** A client that comes and goes. */
  static final ClientId GUEST = new ClientId("guest");

  private static final long RESCUE_MILLIS = 2_000;

  private final Simulation sim;
  private final Scheduler scheduler;
  private final SplittableRandom random;
  private final Saboteur saboteur;
  private final Set<RandomRun.Event> events;
  private final BiConsumer<Principal, String> notes;
  private final List<SimOperator> idle = new ArrayList<>();
  private final int operators;

  /** The changes that were reported done, by the epoch that they begin. */
  private final Map<Long, Change> decreed = new HashMap<>();

  Reconfigurer(
      Simulation sim,
      Saboteur saboteur,
      Set<RandomRun.Event> events,
      BiConsumer<Principal, String> notes) {
    this.sim = sim;
    this.saboteur = saboteur;
    this.events = events;
    this.notes = notes;
    scheduler = sim.scheduler();
    random = scheduler.random();
    operators = random.nextInt(1, 3);
    Stream.generate(() -> new SimOperator(sim)).limit(operators).forEach(idle::add);
  }

  void act() {
    if (idle.isEmpty()) {
      return;
    }
    switch (random.nextInt(10)) {
      case 0 -> {
        notes.accept(SimKeys.ADMIN, "asks the primary to step down");
        idle.get(0).stepDown();
      }
      case 1 -> idle.get(0).submit(new Decree.Checkpoint(), outcome -> {});
      default -> attempt(idle.remove(0), plan());
    }
  }

  /**
   * Runs a healed cluster until every change has come to its end, and checks that the epochs are
   * those that the admins were told of.
   */
  void finish() {
    scheduler.every(RESCUE_MILLIS, () -> true, this::rescue);
    sim.await("every decree has its outcome", () -> idle.size() == operators);
    sim.await("the last epoch has begun", () -> sim.epochs().number() >= decreed.size());
    for (Handover handover : sim.epochs().since(0)) {
      Change change = handover.closing().change();
      Violation.check(
          change.equals(decreed.get(change.epoch())),
          Violation.Property.VALID,
          () -> "epoch " + change.epoch() + " is not one that an admin was told of");
      count(sim.epochs().at(change.epoch() - 1), sim.epochs().at(change.epoch()));
    }
    sim.await(
        "all who were left out have retired", () -> sim.correct().equals(sim.correctMembers()));
    count(RandomRun.Event.STATE_FROM_A_RETIREE, sim.network().retireesParts() > 0);
    count(
        RandomRun.Event.MISSED_EPOCH,
        sim.replicas().stream().anyMatch(each -> each.missedEpochs() > 0));
  }

  private Plan plan() {
    Plan plan = new Plan(sim);
    Cluster old = plan.old();
    int f = old.f();
    if (scheduler.chance(0.35)) {
      ProtocolKind protocol =
          scheduler.chance(0.6) ? scheduler.pick(List.of(ProtocolKind.values())) : old.protocol();
      f = scheduler.chance(0.3) ? random.nextInt(1, Math.max(2, f) + 1) : f;
      plan.reshape(
          protocol, f, random.nextBoolean() ? 0 : random.nextInt(protocol.maxWitnesses(f) + 1));
    }
    double replacing = scheduler.pick(List.of(0.0, 0.0, 0.0, 0.0, 0.0, 0.3, 0.3, 1.0));
    double rotating = scheduler.pick(List.of(0.0, 0.0, 0.3, 1.0));
    int spare = f;
    for (SimReplica machine : plan.seats()) {
      int index = machine.id().index();
      if (!machine.hasSeat(old)) {
        continue;
      }
      boolean faulty = saboteur.hasChosen(machine);
      if (saboteur.hasStopped(machine) && (spare == 0 || scheduler.chance(0.7))) {
        plan.wipe(index);
      } else if ((faulty && spare == 0) || scheduler.chance(replacing)) {
        plan.replace(index);
      } else {
        spare -= faulty ? 1 : 0;
        if (scheduler.chance(rotating)) {
          plan.rotateKeys(index);
        }
        if (scheduler.chance(0.05)) {
          plan.renewCounter(index);
        }
      }
    }
    saboteur.adopt(plan.newcomers(), spare);
    plan.lead(random.nextInt(plan.seats().size()));
    if (scheduler.chance(0.05)) {
      plan.switchForm();
    }
    if (scheduler.chance(0.15)) {
      plan.admit(scheduler.pick(SimKeys.WRITERS), Caller.Role.READ_WRITE);
    }
    if (scheduler.chance(0.5)) {
      return old.keysOf(GUEST) == null
          ? plan.admit(GUEST, Caller.Role.READ_WRITE)
          : plan.revoke(GUEST);
    }
    return plan;
  }

  private void attempt(SimOperator operator, Plan plan) {
    SimOperator.Poll poll = operator.ask(plan, scheduler.chance(0.15) ? random.nextInt(30) : 1_000);
    scheduler.after(random.nextInt(80_000, 400_000), () -> {
      poll.close();
      if (!poll.hasQuorum()) {
        abandon(operator, plan);
        return;
      }
      poll.silent().stream()
          .filter(replica -> replica.index() < plan.seats().size())
          .forEach(replica -> doWithout(plan, plan.seats().get(replica.index())));
      Decree.Reconfigure decree = poll.decree();
      Change change = decree.change();
      notes.accept(
          SimKeys.ADMIN,
          "decrees epoch %s: %s with f=%s"
              .formatted(change.epoch(), Spelling.of(change.protocol()), change.f()));
      operator.submit(decree, outcome -> onOutcome(operator, plan, change, outcome));
    });
  }

  /** One that did not answer gets a new counter, unless it counts against f already. */
  private void doWithout(Plan plan, SimReplica silent) {
    if (saboteur.hasChosen(silent)) {
      saboteur.onUnasked(silent);
    } else {
      plan.renewCounter(silent.id().index());
    }
  }

  private void onOutcome(SimOperator operator, Plan plan, Change change, Outcome outcome) {
    if (outcome instanceof Outcome.Done) {
      Violation.check(
          decreed.put(change.epoch(), change) == null,
          Violation.Property.ONCE,
          () -> "two decrees began epoch " + change.epoch());
      idle.add(operator);
    } else {
      Violation.check(
          outcome instanceof Outcome.Threw,
          Violation.Property.LIVE,
          () -> "a decree ended as " + outcome);
      events.add(RandomRun.Event.REFUSED_DECREE);
      abandon(operator, plan);
    }
  }

  private void abandon(SimOperator operator, Plan plan) {
    plan.newcomers().forEach(sim::writeOff);
    idle.add(operator);
  }

  /** Copies the epochs to those who know the address of no correct member any more. */
  private void rescue() {
    Epochs latest = sim.epochs();
    List<SimReplica> members = sim.correctMembers();
    if (members.stream().noneMatch(member -> member.epochs().number() == latest.number())) {
      return;
    }
    for (SimReplica machine : sim.correct()) {
      if (isStranded(
              machine.epochs(),
              members.stream().filter(each -> !each.equals(machine)).toList())
          && machine.credentials().areKnownTo(latest)) {
        machine.enter(latest);
      }
    }
    sim.clients().stream()
        .filter(client -> !client.isExcluded() && isStranded(client.epochs(), members))
        .forEach(client -> client.enter(latest));
  }

  private boolean isStranded(Epochs known, List<SimReplica> members) {
    List<Address> addresses =
        known.current().members().stream().map(Cluster.Member::address).toList();
    return known.number() < sim.epochs().number()
        && members.stream()
            .noneMatch(member -> addresses.contains(member.credentials().address())
                && member.epochs().number() > known.number());
  }

  private void count(Cluster old, Cluster next) {
    events.add(RandomRun.Event.NEW_EPOCH);
    count(RandomRun.Event.NEW_PROTOCOL, next.protocol() != old.protocol());
    count(RandomRun.Event.NEW_F, next.f() != old.f());
    count(RandomRun.Event.WITNESSES, next.witnesses() > 0);
    count(
        RandomRun.Event.REVOKED_CLIENT,
        !next.clients().keySet().containsAll(old.clients().keySet()));
    for (SimReplica machine : sim.replicas()) {
      ReplicaId id = machine.id();
      if (machine.hasSeat(next) && id.index() < old.size()) {
        boolean stays = machine.hasSeat(old);
        count(RandomRun.Event.NEW_MACHINE, !stays);
        count(
            RandomRun.Event.NEW_KEYS,
            stays && !next.member(id).keys().equals(old.member(id).keys()));
        count(RandomRun.Event.KEPT_COUNTER, next.member(id).usigStart() > 0);
      }
    }
  }

  private void count(RandomRun.Event event, boolean happened) {
    if (happened) {
      events.add(event);
    }
  }
}
