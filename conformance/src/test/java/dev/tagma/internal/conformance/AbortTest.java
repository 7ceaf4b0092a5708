package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.AbortMessage.Approval;
import dev.tagma.internal.abort.AbortMessage.Certificate;
import dev.tagma.internal.abort.StopStatement;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.CostlyService;
import dev.tagma.internal.sim.CostlyService.Cost;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Operations that end in an error of the JVM, and slots that take too long. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class AbortTest {
  private static final Operation UNFINISHABLE =
      new Cost(1, 0, false, Cost.ALL_REPLICAS, Cost.ALWAYS).toQuery();

  private static final ReplicaId LIAR = new ReplicaId(2);

  private Script s;
  private SimClient reader;

  /** The replicas on which every command ends in an error of the JVM, and how often one has. */
  private final Set<Integer> failing = new HashSet<>();

  private int failures;
  private int refusals;

  AbortTest(ProtocolKind protocol) {
    start(Script.withTimers(protocol, 1));
  }

  private void start(Script script) {
    s = script;
    for (SimReplica replica : s.sim.replicas()) {
      replica
          .software()
          .setService(() -> new CostlyService(
              s.oracle.service(true), s.sim.scheduler(), replica.id(), 1, time -> {
                if (failing.contains(replica.id().index())) {
                  failures++;
                  throw new OutOfMemoryError();
                }
              }));
    }
    s.startAllBut().write(1);
    s.settle();
    reader = s.sim.newClient(SimKeys.READER, 600_000);
  }

  @Test
  void anOperationThatFailsOnAllFailsAloneAndSaysWhere() {
    SimClient.Pending aborted = order(UNFINISHABLE);
    SimClient.Pending next = s.oracle.read(reader, true);

    assertThat(s.sim.await(aborted))
        .isInstanceOfSatisfying(
            Outcome.Threw.class,
            threw -> assertThat(threw.message())
                .containsPattern("aborted operation (\\d+):0:1 of client 'reader' in slot \\1,"));
    s.complete(next);
    s.finish();
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void aOneRoundQueryThatFailsOnAllFailsWithoutBeingOrdered() {
    s.settle();
    long slot = s.sim.executed(0);

    assertThat(s.sim.await(reader.call(UNFINISHABLE, outcome -> {})))
        .isEqualTo(new Outcome.Threw("the query ended in an error of the JVM"));
    assertThat(s.wires.sent("*>*", PeerMessage.OfAbort.class)).isEmpty();
    assertThat(s.sim.executed(0)).isEqualTo(slot);
  }

  @Test
  void anAbortOutlivesAPowerCutAndItsOperationIsNotTriedAgain() {
    failEverywhere();
    assertThat(s.sim.await(uncheckedWrite())).isInstanceOf(Outcome.Threw.class);
    failing.clear();

    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut().finish();

    assertThat(s.oracle.commandsExecuted()).isEqualTo(2);
  }

  @Test
  void aPromiseOutlivesAPowerCut() {
    dropAborts(AbortMessage.Promise.class);
    failEverywhere();
    SimClient.Pending call = uncheckedWrite();
    s.settle();
    assertThat(call.outcome()).isEmpty();
    failing.clear();

    s.sim.replicas().forEach(SimReplica::cutPower);
    s.wires.heal();
    s.startAllBut();

    assertThat(s.sim.await(call)).isInstanceOf(Outcome.Threw.class);
    s.finish();
  }

  @Test
  void replicasThatAreKilledBeforeTheyAgreeAgreeAfterwards() {
    dropAborts(AbortMessage.Stopped.class);
    SimClient.Pending call = order(UNFINISHABLE);
    s.settle();

    s.sim.replicas().forEach(SimReplica::kill);
    s.wires.heal();
    s.startAllBut();

    assertThat(s.sim.await(call)).isInstanceOf(Outcome.Threw.class);
    s.finish();
  }

  @Test
  void anOperationThatOneReplicaFinishesIsTriedAgainByTheOthers() {
    s.complete(order(new Cost(1, 0, false, Cost.ALL_REPLICAS - 1, 2).toQuery()));

    s.finish();
    assertThat(sent(AbortMessage.Promise.class)).isEmpty();
  }

  @Test
  void aReplicaThatCannotFinishWhatTheOthersHaveFetchesTheirState() {
    failing.add(1);
    s.write(1);
    s.sim.await("it has given up", () -> failures == 5);
    failing.clear();

    s.write(2 * Script.INTERVAL);
    s.finish();

    assertThat(s.sim.network().stateParts()).isPositive();
  }

  @Test
  void aWriteThatSucceededBeforeAKillIsNotAbortedAfterIt() {
    failAfterARestart(SimReplica::kill);
  }

  @Test
  void norAfterAPowerCut() {
    failAfterARestart(SimReplica::cutPower);
  }

  @Test
  void withAReplicaDownNothingIsDecidedUntilItIsBack() {
    s.sim.replica(2).kill();
    SimClient.Pending call = order(UNFINISHABLE);
    s.sim.scheduler().runFor(60_000);
    assertThat(call.outcome()).isEmpty();
    assertThat(s.status(0).unfinished().orElseThrow())
        .contains("client 'reader'", "StackOverflowError");

    s.start(2);

    assertThat(s.sim.await(call)).isInstanceOf(Outcome.Threw.class);
    s.finish();
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void anAdminGetsPastItMeanwhileAndTheReplicaFollowsWhenItIsBack() {
    s.sim.replica(2).kill();
    SimClient.Pending call = order(UNFINISHABLE);
    s.settle();

    decide(SimKeys.ADMIN, furthest(statements()), s.allBut(2));

    assertThat(s.sim.await(call)).isInstanceOf(Outcome.Threw.class);
    s.write(1);
    s.start(2).finish();
  }

  @Test
  void aDecisionNeedsAnAdmin() {
    s.sim.replica(2).kill();
    SimClient.Pending call = order(UNFINISHABLE);
    s.settle();

    decide(SimKeys.ROGUE, furthest(statements()), s.allBut(2));

    assertThat(call.outcome()).isEmpty();
    assertThat(s.sim.network().rejections()).hasSize(s.cluster().size() - 1);
  }

  @Test
  void andThePromisesOfAllButF() {
    Intruder liar = Intruders.takeOver(s, 2);
    SimClient.Pending call = order(UNFINISHABLE);
    s.settle();
    Abort place = furthest(statements());
    Optional<Approval> approval = Optional.of(approval(SimKeys.ADMIN, place));
    Signature own = promiseOfTheLiar(place, approval).signature();

    tell(liar, new Certificate(place, List.of(own), approval), s.allBut(2));
    tell(
        liar,
        new Certificate(place, Collections.nCopies(s.cluster().size(), own), approval),
        s.allBut(2));

    assertThat(call.outcome()).isEmpty();
  }

  @Test
  void aDecisionThatComesAfterTheOperationHasRunUndoesNothing() {
    s.sim.replica(2).kill();
    List<SimClient.Pending> slow = orderMany(40, 200);
    s.sim.scheduler().runFor(3_000);
    Abort place = furthest(statements());
    slow.forEach(s::complete);

    decide(SimKeys.ADMIN, place, s.allBut(2));

    assertThat(sent(Certificate.class)).isEmpty();
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut().finish();
  }

  @Test
  void aDecisionThatFailedDoesNotReturnAfterARestart() {
    s.wires.drop("*>*", PeerMessage.OfAbort.class);
    List<SimClient.Pending> slow = orderMany(40, 200);
    s.sim.scheduler().runFor(3_000);
    Abort place = furthest(statements());
    decide(SimKeys.ADMIN, place, 0);
    s.sim.scheduler().runFor(30_000);
    assertThat(sent(AbortMessage.Promise.class)).isNotEmpty();
    s.wires.heal();
    slow.forEach(s::complete);
    s.sim.await("it has been released", () -> s.sim.executed(0) >= place.slot());
    s.settle();
    s.wires.forget();

    s.sim.replicas().forEach(SimReplica::kill);
    s.startAllBut().finish();

    assertThat(sent(AbortMessage.Promise.class)).isEmpty();
  }

  @Test
  void anAdminWhoAsksWithoutEndDoesNotKeepAnOperationFromBeingTriedAgain() {
    s.write(1);
    s.settle();
    failEverywhere();
    s.sim.replicas().forEach(SimReplica::kill);
    s.startAllBut();
    s.sim.scheduler().runFor(1_000);
    Actor admin = s.actor(SimKeys.ADMIN);
    s.sim
        .scheduler()
        .every(
            500,
            () -> true,
            () -> admin.sendBytes(new AdminMessage.AskStop().encode(), s.allBut()));
    s.sim.scheduler().runFor(1_000);
    failing.clear();
    long before = s.sim.executed(1);

    s.sim.scheduler().runFor(200_000);

    assertThat(s.sim.executed(1)).isGreaterThan(before);
  }

  /** The liar stops for some and refuses for one, which would leave too few on either side. */
  @Test
  void aLiarCannotMakeSomePromiseWhileAnotherGoesOn() {
    Intruder liar = Intruders.takeOver(s, 2);
    failEverywhere();
    SimClient.Pending call = s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(1_000);
    Abort place = sent(AbortMessage.Stopped.class).get(0).abort();
    failing.clear();
    tell(liar, new AbortMessage.Stopped(place), s.allBut(1, 2));
    assertThat(sent(AbortMessage.Promise.class)).isNotEmpty();

    tell(liar, refusalOfTheLiar(place), 1);

    s.complete(call);
    assertThat(IntStream.of(s.allBut(2)))
        .allMatch(replica -> s.sim.executed(replica) >= place.slot());
  }

  @Test
  void norCanARestartOfOneThatHasStopped() {
    s.wires.drop("*>1", PeerMessage.OfAbort.class);
    failEverywhere();
    SimClient.Pending call = uncheckedWrite();
    s.sim.scheduler().runFor(1_000);
    assertThat(sent(AbortMessage.Promise.class)).isNotEmpty();
    failing.clear();

    s.sim.replica(1).cutPower();
    s.wires.heal();
    s.start(1);

    assertThat(s.sim.await(call)).isInstanceOf(Outcome.Threw.class);
    s.finish();
  }

  @Test
  void aLiarThatRefusesEachCutDelaysASlowSlotLittle() {
    Intruder liar = Intruders.takeOver(s, 2);
    List<SimClient.Pending> slow = orderMany(100, 200);
    s.sim.scheduler().every(200, () -> true, () -> {
      List<AbortMessage> heard = sent(AbortMessage.class).stream().distinct().toList();
      s.wires.forget();
      for (AbortMessage report : heard) {
        refusals += report instanceof AbortMessage.Stopped ? 1 : 0;
        AbortMessage lie = report instanceof AbortMessage.Stopped
            ? refusalOfTheLiar(report.abort())
            : new AbortMessage.Running(report.abort());
        liar.sendBytes(new PeerMessage.OfAbort(lie).encode(), s.allBut(2));
      }
    });

    assertThat(s.millisOf(() -> slow.forEach(s::complete))).isLessThan(25_000);
    assertThat(refusals).isPositive();
  }

  @Test
  void thePromisesOfAllButOneExecutorAbortNothing() {
    Intruder liar = Intruders.takeOver(s, 2);
    SimClient.Pending call = order(UNFINISHABLE);
    s.settle();
    Abort place = sent(AbortMessage.Stopped.class).get(0).abort();

    tell(liar, new AbortMessage.Stopped(place), s.allBut(2));
    List<Signature> promises = sent(AbortMessage.Promise.class).stream()
        .map(AbortMessage.Promise::signature)
        .distinct()
        .toList();
    tell(liar, new Certificate(place, promises, Optional.empty()), s.allBut(2));

    assertThat(promises).hasSize(s.cluster().size() - 1);
    assertThat(call.outcome()).isEmpty();
  }

  @Test
  void aLiarThatSaysItHasFinishedCausesFewRetries() {
    Intruder liar = Intruders.takeOver(s, 2);
    failing.add(1);
    s.oracle.write(s.client, false, 0);
    s.settle();
    byte[] lie = new PeerMessage.OfAbort(refusalOfTheLiar(
            s.wires.last("1>*", PeerMessage.OfAbort.class).message().abort()))
        .encode();

    s.sim.scheduler().every(100, () -> true, () -> liar.sendBytes(lie, 1));
    s.sim.scheduler().runFor(120_000);

    assertThat(failures).isEqualTo(5);
  }

  @Test
  void aClientWhoseCallsKeepBeingAbortedIsHeldBackForAWhile() {
    for (int i = 0; i < 16; i++) {
      assertThat(s.sim.await(order(UNFINISHABLE))).isInstanceOf(Outcome.Threw.class);
    }

    assertThat(s.sim.await(s.oracle.read(reader, true)))
        .isInstanceOfSatisfying(
            Outcome.NotExecuted.class,
            refused -> assertThat(refused.reason()).contains("held back until"));
    s.write(1);
    s.sim.scheduler().runFor(600_000);
    s.complete(s.oracle.read(reader, true));
  }

  @Test
  void aSlotOfManySlowOperationsIsCutAndTheRestIsResent() {
    List<SimClient.Pending> slow = orderMany(100, 200);
    s.sim.scheduler().runFor(1_000);

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(6_000);
    slow.forEach(s::complete);
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut().finish();
    assertThat(sent(AbortMessage.Promise.class))
        .isNotEmpty()
        .allMatch(promise -> promise.abort().kind() == Abort.Kind.DEFER);
  }

  @Test
  void withAReplicaDownSuchASlotRunsToItsEnd() {
    s.sim.replica(2).kill();

    orderMany(100, 200).forEach(s::complete);

    assertThat(sent(AbortMessage.Stopped.class)).isEmpty();
  }

  @Test
  void orAnAdminCutsItAndTheReplicaFollowsWhenItIsBack() {
    s.sim.replica(2).kill();
    orderMany(30, 200);
    s.sim.scheduler().runFor(3_000);
    Abort place = furthest(statements());

    decide(SimKeys.ADMIN, place, s.allBut(2));

    assertThat(place.kind()).isEqualTo(Abort.Kind.DEFER);
    assertThat(s.sim.executed(0)).isGreaterThanOrEqualTo(place.slot());
    s.sim.scheduler().runFor(10_000);
    s.start(2).finish();
    assertThat(s.sim.network().stateParts()).isZero();
  }

  @Test
  void aReplicaThatHasRunWhatAnAdminAbortedRunsItsSlotAgain() {
    // No checkpoint comes soon, which would have it fetch the state instead.
    start(new Script(
        s.cluster().protocol(),
        1,
        1,
        new Cadence(16, Cadence.MAX_BYTES),
        Environment.DEFAULT_TIMEOUT_MILLIS));
    s.wires.drop("*>2", PeerMessage.OfAbort.class);
    SimClient.Pending call =
        order(new Cost(1, 0, false, Cost.ALL_REPLICAS - 4, Cost.ALWAYS).toQuery());
    s.settle();
    decide(SimKeys.ADMIN, furthest(statements()), s.allBut(2));
    assertThat(s.sim.await(call)).isInstanceOf(Outcome.Threw.class);
    Certificate certificate = sent(Certificate.class).get(0);

    s.wires.heal();
    tell(Intruders.takeOver(s, 1), certificate, 2);

    assertThat(s.status(2).rollbacks()).isEqualTo(1);
    s.write(20);
    s.settle();
    assertThat(s.status(2).stored()).isEqualTo(s.status(0).stored());
    assertThat(s.sim.network().stateParts()).isZero();
  }

  private void failAfterARestart(Consumer<SimReplica> crash) {
    s.write(1);
    s.settle();
    failEverywhere();

    s.sim.replicas().forEach(crash);
    s.startAllBut();
    s.sim.scheduler().runFor(3_000);
    assertThat(failures).isGreaterThan(s.cluster().size());
    assertThat(sent(AbortMessage.Promise.class)).isEmpty();
    assertThat(statements()).isNotEmpty().allMatch(StopStatement::mayHaveReplied);
    decide(SimKeys.ADMIN, furthest(statements()), s.allBut());
    assertThat(sent(AbortMessage.Promise.class)).isEmpty();

    failing.clear();
    s.finish();
    assertThat(s.oracle.commandsExecuted()).isEqualTo(3);
  }

  private void failEverywhere() {
    IntStream.of(s.allBut()).forEach(failing::add);
  }

  private SimClient.Pending uncheckedWrite() {
    return s.client.call(s.oracle.issue(s.client, false, 0), outcome -> {});
  }

  /** An empty operation goes first, so that the query is ordered and takes no single round. */
  private SimClient.Pending order(Operation query) {
    reader.call(Operation.NOTHING, outcome -> {});
    return reader.call(query, outcome -> {});
  }

  private List<SimClient.Pending> orderMany(int queries, long millis) {
    return Stream.generate(() -> order(Cost.of(millis, false).toQuery()))
        .limit(queries)
        .toList();
  }

  private List<StopStatement> statements() {
    s.wires.forget();
    Actor admin = s.actor(SimKeys.ADMIN);
    s.cluster()
        .replicas()
        .forEach(replica -> admin.say(replica, new AdminMessage.AskStop().encode()));
    s.settle();
    return s.wires.sent("*>c", AdminMessage.StopReport.class).stream()
        .flatMap(report -> report.statement().stream())
        .toList();
  }

  private static Abort furthest(List<StopStatement> statements) {
    return Collections.max(statements.stream().map(each -> each.stop().at()).toList());
  }

  private Approval approval(ClientId approver, Abort place) {
    return Approval.sign(s.sim.keyring(approver), approver, place);
  }

  private void decide(ClientId approver, Abort place, int... replicas) {
    s.actor(SimKeys.ADMIN)
        .sendBytes(
            new AdminMessage.Decide(place, approval(approver, place), false).encode(), replicas);
    s.settle();
  }

  private void tell(Intruder liar, AbortMessage message, int... replicas) {
    liar.sendBytes(new PeerMessage.OfAbort(message).encode(), replicas);
    s.sim.scheduler().runFor(500);
  }

  private AbortMessage.Promise promiseOfTheLiar(Abort place, Optional<Approval> approval) {
    return AbortMessage.Promise.sign(s.sim.keyring(LIAR), LIAR, place, approval);
  }

  private AbortMessage.Refusal refusalOfTheLiar(Abort place) {
    return new AbortMessage.Refusal(
        place,
        List.of(Signature.of(s.sim.keyring(LIAR), LIAR, Purpose.ABORT_REFUSAL, place)),
        true);
  }

  private void dropAborts(Class<? extends AbortMessage> kind) {
    s.sim
        .network()
        .setFilter((from, to, message) ->
            !(s.wires.decode(from, to, message) instanceof PeerMessage.OfAbort abort
                && kind.isInstance(abort.message())));
  }

  private <T extends AbortMessage> List<T> sent(Class<T> kind) {
    return s.wires.sent("*>*", PeerMessage.OfAbort.class).stream()
        .map(PeerMessage.OfAbort::message)
        .filter(kind::isInstance)
        .map(kind::cast)
        .toList();
  }
}
