package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortAgreement;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.AbortMessage.Approval;
import dev.tagma.internal.abort.AbortMessage.Certificate;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.replica.AdminMessage;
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

  private final Script s;
  private final SimClient reader;

  /** The replicas on which every command ends in an error of the JVM, and how often one has. */
  private final Set<Integer> failing = new HashSet<>();

  private int failures;

  AbortTest(ProtocolKind protocol) {
    s = Script.withTimers(protocol, 1);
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

    decide(certificate(statements(), SimKeys.ADMIN));

    assertThat(s.sim.await(call)).isInstanceOf(Outcome.Threw.class);
    s.write(1);
    s.start(2).finish();
  }

  @Test
  void aDecisionNeedsAnAdminAndTheStatementsOfAllButF() {
    s.sim.replica(2).kill();
    SimClient.Pending call = order(UNFINISHABLE);
    s.settle();
    List<AbortAgreement.Statement> all = statements();
    Certificate whole = certificate(all, SimKeys.ADMIN);
    List<AbortAgreement.Statement> repeated = Collections.nCopies(all.size(), all.get(0));

    decide(certificate(all, SimKeys.ROGUE));
    decide(certificate(all.subList(1, all.size()), SimKeys.ADMIN));
    decide(certificate(repeated, SimKeys.ADMIN));
    decide(new Certificate(whole.abort(), whole.signatures(), Optional.empty()));

    assertThat(call.outcome()).isEmpty();
    assertThat(s.sim.network().rejections()).hasSize(4 * all.size());
  }

  @Test
  void thePromisesOfAllButOneExecutorAbortNothing() {
    Intruder liar = Intruders.takeOver(s, 2);
    SimClient.Pending call = order(UNFINISHABLE);
    s.settle();
    Abort place = sent(AbortMessage.Stopped.class).get(0).abort();

    liar.sendBytes(new PeerMessage.OfAbort(new AbortMessage.Stopped(place)).encode(), s.allBut(2));
    s.settle();
    List<Signature> promises = sent(AbortMessage.Promise.class).stream()
        .map(AbortMessage.Promise::signature)
        .toList();
    liar.sendBytes(
        new PeerMessage.OfAbort(new Certificate(place, promises, Optional.empty())).encode(),
        s.allBut(2));
    s.settle();

    assertThat(promises).hasSize(s.cluster().size() - 1);
    assertThat(call.outcome()).isEmpty();
  }

  @Test
  void aLiarThatSaysItHasFinishedCausesFewRetries() {
    Intruder liar = Intruders.takeOver(s, 2);
    failing.add(1);
    s.oracle.write(s.client, false, 0);
    s.settle();
    byte[] lie = new PeerMessage.OfAbort(new AbortMessage.Passed(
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
    s.sim.replicas().forEach(replica -> replica.setSkew(600_000));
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
  void orAnAdminCutsIt() {
    s.sim.replica(2).kill();
    orderMany(2_000, 200);
    s.sim.scheduler().runFor(6_000);
    statements();
    Certificate decision = certificate(statements(), SimKeys.ADMIN);

    decide(decision);

    assertThat(decision.abort().kind()).isEqualTo(Abort.Kind.DEFER);
    assertThat(s.sim.executed(0)).isGreaterThanOrEqualTo(decision.abort().slot());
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
    assertThat(statements()).isNotEmpty().allMatch(AbortAgreement.Statement::mayHaveReplied);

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

  private List<AbortAgreement.Statement> statements() {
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

  private Certificate certificate(List<AbortAgreement.Statement> statements, ClientId approver) {
    Abort place = statements.get(0).stop().at();
    return new Certificate(
        place,
        statements.stream().map(AbortAgreement.Statement::signature).toList(),
        Optional.of(Approval.sign(s.sim.keyring(approver), approver, place)));
  }

  private void decide(Certificate certificate) {
    s.actor(SimKeys.ADMIN).sendBytes(new AdminMessage.Decision(certificate).encode(), s.allBut(2));
    s.settle();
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
