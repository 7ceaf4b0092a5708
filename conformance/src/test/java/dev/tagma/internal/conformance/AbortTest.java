package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortDecision;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.AbortMessage.AbortCertificate;
import dev.tagma.internal.abort.AdminApproval;
import dev.tagma.internal.abort.ApprovalQuorum;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import dev.tagma.internal.sim.script.ScriptedSender;
import dev.tagma.internal.sim.workload.CostlyService;
import dev.tagma.internal.sim.workload.CostlyService.Cost;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of aborts: how the executors agree to fail an operation that ends in an error of the JVM,
 * and to cut short a slot that takes too long.
 *
 * <p>An executor that cannot finish an operation logs that it is stuck. Once all executors are
 * stuck there, each signs an abort vote, and the votes of all make the abort certificate. An
 * executor that has passed the operation signs an abort refusal, and f+1 refusals let the stuck
 * executors try again. With an admin's approval, the votes of all but f executors are enough. Here
 * f=1, and every replica is an executor.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class AbortTest {
  /** A query that overflows the stack on every replica, however often it is tried. */
  private static final Operation UNFINISHABLE =
      new Cost(1, 0, false, Cost.ALL_REPLICAS, Cost.ALWAYS).toQuery();

  /** The replica whose keys sign the forged abort votes and abort refusals. */
  private static final ReplicaId BYZANTINE = new ReplicaId(2);

  private ScriptedCluster s;
  private SimClient reader;

  /** The ids of the replicas on which every command ends in an {@code OutOfMemoryError}. */
  private final Set<Integer> failingReplicas = new HashSet<>();

  /** How often a command has ended in that {@code OutOfMemoryError}, summed over all replicas. */
  private int failures;

  private int byzantineRefusals;

  AbortTest(ProtocolKind protocol) {
    start(ScriptedCluster.withTimers(protocol, 1));
  }

  /**
   * Gives every replica a service that can be made to fail, starts the cluster, and completes one
   * write.
   */
  private void start(ScriptedCluster script) {
    s = script;
    for (SimReplica replica : s.sim.replicas()) {
      replica
          .build()
          .setService(() -> new CostlyService(
              s.oracle.service(true), s.sim.scheduler(), replica.id(), 1, time -> {
                if (failingReplicas.contains(replica.id().index())) {
                  failures++;
                  throw new OutOfMemoryError();
                }
              }));
    }
    s.startAllBut().write(1);
    s.runBriefly();
    reader = s.sim.newClient(SimKeys.READER, 600_000);
  }

  @Test
  void anOperationThatFailsOnAllReplicasIsAbortedAloneAndTheErrorNamesIt() {
    SimClient.SimCall aborted = submitOrdered(UNFINISHABLE);
    SimClient.SimCall next = s.oracle.read(reader, true);

    assertThat(s.sim.await(aborted))
        .isInstanceOfSatisfying(
            CallOutcome.Threw.class,
            threw -> assertThat(threw.message())
                .containsPattern("aborted operation (\\d+):0:1 of client 'reader' in slot \\1,"));
    s.complete(next);
    s.finish();
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void aOneRoundReadThatFailsOnAllReplicasFailsWithoutBeingOrdered() {
    s.runBriefly();
    long slot = s.sim.executed(0);

    assertThat(s.sim.await(reader.call(UNFINISHABLE, outcome -> {})))
        .isEqualTo(new CallOutcome.Threw("the query ended in an error of the JVM"));
    assertThat(s.network.sent("*>*", PeerMessage.OfAbort.class)).isEmpty();
    assertThat(s.sim.executed(0)).isEqualTo(slot);
  }

  /**
   * A write fails on all replicas and is aborted. Then all lose power, and restart with a service
   * that could finish the write. The replay must apply the logged abort, so only the writes before
   * and after the aborted write take effect.
   */
  @Test
  void anAbortOutlivesAPowerCutAndItsOperationIsNotTriedAgain() {
    failEverywhere();
    assertThat(s.sim.await(uncheckedWrite())).isInstanceOf(CallOutcome.Threw.class);
    failingReplicas.clear();

    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut().finish();

    assertThat(s.oracle.commandsExecuted()).isEqualTo(2);
  }

  /**
   * All replicas sign abort votes for a write, but the network drops the votes. Then all lose
   * power, and restart with a service that could finish the write. They must keep to their logged
   * votes, and abort the write.
   */
  @Test
  void anAbortVoteOutlivesAPowerCut() {
    dropAbortMessages(AbortMessage.AbortVote.class);
    failEverywhere();
    SimClient.SimCall call = uncheckedWrite();
    s.runBriefly();
    assertThat(call.outcome()).isEmpty();
    failingReplicas.clear();

    s.sim.replicas().forEach(SimReplica::cutPower);
    s.network.heal();
    s.startAllBut();

    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
    s.finish();
  }

  @Test
  void replicasThatAreKilledWhileStuckAgreeOnTheAbortAfterTheirRestart() {
    dropAbortMessages(AbortMessage.Stuck.class);
    SimClient.SimCall call = submitOrdered(UNFINISHABLE);
    s.runBriefly();

    s.sim.replicas().forEach(SimReplica::kill);
    s.network.heal();
    s.startAllBut();

    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
    s.finish();
  }

  /**
   * A query fails twice on every replica but replica 0, which finishes it at once. No replica may
   * sign an abort vote, and the third attempt succeeds.
   */
  @Test
  void anOperationThatOneReplicaFinishesIsTriedAgainByTheOthers() {
    s.complete(submitOrdered(new Cost(1, 0, false, Cost.ALL_REPLICAS - 1, 2).toQuery()));

    s.finish();
    assertThat(sent(AbortMessage.AbortVote.class)).isEmpty();
  }

  /**
   * Replica 1 alone fails at a write, in its first attempt and in all four retries. It gets past
   * the write by state transfer, once the others have a later stable checkpoint.
   */
  @Test
  void aReplicaThatCannotFinishAnOperationThatTheOthersFinishedFetchesTheirState() {
    failingReplicas.add(1);
    s.write(1);
    s.sim.await("replica 1 has used up its retries", () -> failures == 5);
    failingReplicas.clear();

    s.write(2 * ScriptedCluster.INTERVAL);
    s.finish();

    assertThat(s.sim.network().stateParts()).isPositive();
  }

  @Test
  void aWriteThatSucceededBeforeAKillIsNotAbortedAfterIt() {
    assertAnsweredWriteIsNotAbortedAfter(SimReplica::kill);
  }

  @Test
  void aWriteThatSucceededBeforeAPowerCutIsNotAbortedAfterIt() {
    assertAnsweredWriteIsNotAbortedAfter(SimReplica::cutPower);
  }

  @Test
  void withAReplicaDownNothingIsAbortedUntilItIsBack() {
    s.sim.replica(2).kill();
    SimClient.SimCall call = submitOrdered(UNFINISHABLE);
    s.sim.scheduler().runFor(60_000);
    assertThat(call.outcome()).isEmpty();
    assertThat(s.status(0).stuckOperation().orElseThrow())
        .contains("client 'reader'", "StackOverflowError");

    s.start(2);

    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
    s.finish();
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void anAdminAbortsAnOperationWhileAReplicaIsDownAndThatReplicaFollowsLater() {
    s.sim.replica(2).kill();
    SimClient.SimCall call = submitOrdered(UNFINISHABLE);
    s.runBriefly();

    sendAdminAbort(SimKeys.ADMIN, furthestAbort(askWhereStuck()), s.allBut(2));

    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
    s.write(1);
    s.start(2).finish();
  }

  /**
   * The request to abort comes over an admin's connection, but a client that is no admin has signed
   * the approval in it. Each running replica must reject the request.
   */
  @Test
  void anAdminAbortNeedsAnApprovalThatAnAdminSigned() {
    s.sim.replica(2).kill();
    SimClient.SimCall call = submitOrdered(UNFINISHABLE);
    s.runBriefly();

    sendAdminAbort(SimKeys.FAULTY_CLIENT, furthestAbort(askWhereStuck()), s.allBut(2));

    assertThat(call.outcome()).isEmpty();
    assertThat(s.sim.network().rejections()).hasSize(s.cluster().size() - 1);
  }

  /**
   * The correct replicas are stuck at a query, and Byzantine replica 2 has a real approval of an
   * admin. It sends them an abort certificate that holds only its own vote, and then one that
   * repeats its own vote n times. Neither may abort the query.
   */
  @Test
  void anAdminAbortNeedsTheAbortVotesOfAllButFExecutors() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    SimClient.SimCall call = submitOrdered(UNFINISHABLE);
    s.runBriefly();
    Abort abort = furthestAbort(askWhereStuck());
    Optional<ApprovalQuorum> approval =
        Optional.of(new ApprovalQuorum(List.of(approval(SimKeys.ADMIN, abort))));
    Signature own = byzantineAbortVote(abort, approval).signature();

    sendAbortMessage(byzantine, new AbortCertificate(abort, List.of(own), approval), s.allBut(2));
    sendAbortMessage(
        byzantine,
        new AbortCertificate(abort, Collections.nCopies(s.cluster().size(), own), approval),
        s.allBut(2));

    assertThat(call.outcome()).isEmpty();
  }

  /**
   * An admin asks where the executors are in a slow slot, but tells them to abort there only after
   * they have finished the slot. No abort certificate may form, and a replay must reach the same
   * state.
   */
  @Test
  void anAdminAbortThatComesAfterTheOperationHasRunUndoesNothing() {
    s.sim.replica(2).kill();
    List<SimClient.SimCall> slow = submitSlowQueries(40, 200);
    s.sim.scheduler().runFor(3_000);
    Abort abort = furthestAbort(askWhereStuck());
    slow.forEach(s::complete);

    sendAdminAbort(SimKeys.ADMIN, abort, s.allBut(2));

    assertThat(sent(AbortCertificate.class)).isEmpty();
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut().finish();
  }

  /**
   * While the network drops the replicas' abort messages, an admin tells only replica 0 to cut a
   * slow slot. Replica 0 signs an abort vote and waits, while the others finish the slot. When the
   * network heals, their abort refusals release replica 0 from its vote, which must stay void after
   * a restart.
   */
  @Test
  void aVoteForAnAdminAbortThatFailedIsNotSentAgainAfterARestart() {
    s.network.drop("*>*", PeerMessage.OfAbort.class);
    List<SimClient.SimCall> slow = submitSlowQueries(40, 200);
    s.sim.scheduler().runFor(3_000);
    Abort abort = furthestAbort(askWhereStuck());
    sendAdminAbort(SimKeys.ADMIN, abort, 0);
    s.sim.scheduler().runFor(30_000);
    assertThat(sent(AbortMessage.AbortVote.class)).isNotEmpty();
    s.network.heal();
    slow.forEach(s::complete);
    s.sim.await(
        "replica 0 has been released from its abort vote", () -> s.sim.executed(0) >= abort.slot());
    s.runBriefly();
    s.network.clearRecorded();

    s.sim.replicas().forEach(SimReplica::kill);
    s.startAllBut().finish();

    assertThat(sent(AbortMessage.AbortVote.class)).isEmpty();
  }

  /**
   * All replicas restart and fail while they replay a write, so each has to retry the write by
   * itself. An admin asks twice a second where they are stuck, and each question holds execution in
   * place for a while. The holds must leave time for the retry.
   */
  @Test
  @Tag("long")
  void anAdminWhoAsksWithoutEndDoesNotKeepAnOperationFromBeingTriedAgain() {
    s.write(1);
    s.runBriefly();
    failEverywhere();
    s.sim.replicas().forEach(SimReplica::kill);
    s.startAllBut();
    s.sim.scheduler().runFor(1_000);
    ScriptedSender admin = s.newSender(SimKeys.ADMIN);
    s.sim
        .scheduler()
        .every(
            500,
            () -> true,
            () -> admin.sendBytes(new AdminMessage.AskStuck().encode(), s.allBut()));
    s.sim.scheduler().runFor(1_000);
    failingReplicas.clear();
    long before = s.sim.executed(1);

    s.sim.scheduler().runFor(200_000);

    assertThat(s.sim.executed(1)).isGreaterThan(before);
  }

  /**
   * All correct replicas are stuck at a write. Byzantine replica 2 tells all but replica 1 that it
   * is stuck too, so they sign abort votes. It sends replica 1 an abort refusal instead, so replica
   * 1 refuses too and goes on.
   *
   * <p>Now no abort certificate can form, and replica 1 alone is too few for a result. The f+1
   * refusals must therefore release the other replicas from their votes.
   */
  @Test
  void aByzantineReplicaCannotLeaveSomeBoundByAbortVotesWhileAnotherGoesOn() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    failEverywhere();
    SimClient.SimCall call = s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(1_000);
    Abort abort = sent(AbortMessage.Stuck.class).get(0).abort();
    failingReplicas.clear();
    sendAbortMessage(byzantine, new AbortMessage.Stuck(abort), s.allBut(1, 2));
    assertThat(sent(AbortMessage.AbortVote.class)).isNotEmpty();

    sendAbortMessage(byzantine, byzantineAbortRefusal(abort), 1);

    s.complete(call);
    assertThat(IntStream.of(s.allBut(2)))
        .allMatch(replica -> s.sim.executed(replica) >= abort.slot());
  }

  /**
   * Replica 1 says that it is stuck at a write, but receives no abort messages, so only the others
   * sign abort votes. It then loses power, and restarts with a service that could finish the write.
   * It must stay stuck and vote too. If it went on, there would be neither an abort certificate nor
   * a quorum for a result.
   */
  @Test
  void aStuckReplicaStaysStuckAfterARestartBecauseOthersMayHaveVoted() {
    s.network.drop("*>1", PeerMessage.OfAbort.class);
    failEverywhere();
    SimClient.SimCall call = uncheckedWrite();
    s.sim.scheduler().runFor(1_000);
    assertThat(sent(AbortMessage.AbortVote.class)).isNotEmpty();
    failingReplicas.clear();

    s.sim.replica(1).cutPower();
    s.network.heal();
    s.start(1);

    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
    s.finish();
  }

  /**
   * A client submits 100 queries of 200 ms, which take 20 s in all. Byzantine replica 2 agrees
   * whenever a correct replica calls a slot slow, so that the correct replicas stop to cut the
   * slot. Once they are stuck, it sends an abort refusal. The attempts to cut may add less than 5
   * s.
   */
  @Test
  @Tag("long")
  void aByzantineReplicaThatRefusesEachCutDelaysASlowSlotLittle() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    List<SimClient.SimCall> slow = submitSlowQueries(100, 200);
    s.sim.scheduler().every(200, () -> true, () -> {
      List<AbortMessage> sentByOthers =
          sent(AbortMessage.class).stream().distinct().toList();
      s.network.clearRecorded();
      for (AbortMessage report : sentByOthers) {
        byzantineRefusals += report instanceof AbortMessage.Stuck ? 1 : 0;
        AbortMessage forged = report instanceof AbortMessage.Stuck
            ? byzantineAbortRefusal(report.abort())
            : new AbortMessage.Running(report.abort());
        byzantine.sendBytes(new PeerMessage.OfAbort(forged).encode(), s.allBut(2));
      }
    });

    assertThat(s.millisOf(() -> slow.forEach(s::complete))).isLessThan(25_000);
    assertThat(byzantineRefusals).isPositive();
  }

  /**
   * Byzantine replica 2 says that it is stuck at a query, which makes all correct replicas sign
   * abort votes. It then sends them their n-1 votes as an abort certificate, without a vote of its
   * own or an admin's approval.
   */
  @Test
  void theAbortVotesOfAllButOneExecutorAbortNothing() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    SimClient.SimCall call = submitOrdered(UNFINISHABLE);
    s.runBriefly();
    Abort abort = sent(AbortMessage.Stuck.class).get(0).abort();

    sendAbortMessage(byzantine, new AbortMessage.Stuck(abort), s.allBut(2));
    List<Signature> votes = sent(AbortMessage.AbortVote.class).stream()
        .map(AbortMessage.AbortVote::signature)
        .distinct()
        .toList();
    sendAbortMessage(byzantine, new AbortCertificate(abort, votes, Optional.empty()), s.allBut(2));

    assertThat(votes).hasSize(s.cluster().size() - 1);
    assertThat(call.outcome()).isEmpty();
  }

  /**
   * Replica 1 fails at a write. For two minutes Byzantine replica 2 sends it an abort refusal every
   * 100 ms. Replica 1 must attempt the write only five times in all.
   */
  @Test
  void aByzantineReplicaThatKeepsSayingItHasFinishedCausesOnlyFourRetries() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    failingReplicas.add(1);
    s.oracle.write(s.client, false, 0);
    s.runBriefly();
    byte[] forged = new PeerMessage.OfAbort(byzantineAbortRefusal(
            s.network.last("1>*", PeerMessage.OfAbort.class).message().abort()))
        .encode();

    s.sim.scheduler().every(100, () -> true, () -> byzantine.sendBytes(forged, 1));
    s.sim.scheduler().runFor(120_000);

    assertThat(failures).isEqualTo(5);
  }

  /**
   * A client may have 16 calls aborted at once, and earns one more abort every ten minutes. Its
   * suspension does not affect other clients.
   */
  @Test
  @Tag("long")
  void aClientWhoseCallsKeepBeingAbortedIsSuspendedForAWhile() {
    for (int i = 0; i < 16; i++) {
      assertThat(s.sim.await(submitOrdered(UNFINISHABLE))).isInstanceOf(CallOutcome.Threw.class);
    }

    assertThat(s.sim.await(s.oracle.read(reader, true)))
        .isInstanceOfSatisfying(
            CallOutcome.NotExecuted.class,
            refused -> assertThat(refused.reason()).contains("suspended until"));
    s.write(1);
    s.sim.scheduler().runFor(600_000);
    s.complete(s.oracle.read(reader, true));
  }

  /**
   * One client submits 20 s of queries. The executors must agree to end that client's turn early,
   * so that another client's write waits for less than 6 s. No query fails, and a replay must cut
   * the slots at the same places.
   */
  @Test
  void aSlotOfManySlowOperationsIsCutAndTheRestIsResent() {
    List<SimClient.SimCall> slow = submitSlowQueries(100, 200);
    s.sim.scheduler().runFor(1_000);

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(6_000);
    slow.forEach(s::complete);
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut().finish();
    assertThat(sent(AbortMessage.AbortVote.class))
        .isNotEmpty()
        .allMatch(vote -> vote.abort().kind() == Abort.Kind.DEFER);
  }

  @Test
  void withAReplicaDownASlotOfSlowOperationsRunsToItsEnd() {
    s.sim.replica(2).kill();

    submitSlowQueries(100, 200).forEach(s::complete);

    assertThat(sent(AbortMessage.Stuck.class)).isEmpty();
  }

  /**
   * The replica that was down must learn of the cut from the abort certificate, and need no state
   * transfer.
   */
  @Test
  void anAdminCutsASlowSlotWhileAReplicaIsDownAndThatReplicaFollowsLater() {
    s.sim.replica(2).kill();
    submitSlowQueries(30, 200);
    s.sim.scheduler().runFor(3_000);
    Abort abort = furthestAbort(askWhereStuck());

    sendAdminAbort(SimKeys.ADMIN, abort, s.allBut(2));

    assertThat(abort.kind()).isEqualTo(Abort.Kind.DEFER);
    assertThat(s.sim.executed(0)).isGreaterThanOrEqualTo(abort.slot());
    s.sim.scheduler().runFor(10_000);
    s.start(2).finish();
    assertThat(s.sim.network().stateParts()).isZero();
  }

  /**
   * A query fails everywhere but on replica 2, which executes it and receives no abort messages. An
   * admin has the other replicas abort the query. When replica 2 is at last given the abort
   * certificate, it must roll the slot back and execute it again with the abort.
   */
  @Test
  void aReplicaThatHasRunWhatAnAdminAbortedRunsItsSlotAgain() {
    // The checkpoint interval is long, because a stable checkpoint would make replica 2 fetch the
    // state instead of executing the slot again.
    start(new ScriptedCluster(
        s.cluster().protocol(),
        1,
        1,
        new CheckpointInterval(16, CheckpointInterval.MAX_BYTES),
        OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS));
    s.network.drop("*>2", PeerMessage.OfAbort.class);
    SimClient.SimCall call =
        submitOrdered(new Cost(1, 0, false, Cost.ALL_REPLICAS - 4, Cost.ALWAYS).toQuery());
    s.runBriefly();
    sendAdminAbort(SimKeys.ADMIN, furthestAbort(askWhereStuck()), s.allBut(2));
    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
    AbortCertificate certificate = sent(AbortCertificate.class).get(0);

    s.network.heal();
    sendAbortMessage(ScriptedIntruders.takeOver(s, 1), certificate, 2);

    assertThat(s.status(2).rollbacks()).isEqualTo(1);
    s.write(20);
    s.runBriefly();
    assertThat(s.status(2).stored()).isEqualTo(s.status(0).stored());
    assertThat(s.sim.network().stateParts()).isZero();
  }

  /**
   * Completes a write, crashes all replicas, and has every command fail in their replay. The client
   * has a result that an abort would undo, so no replica may sign an abort vote, even at an admin's
   * request. Once the failures end, the replay must execute every write.
   */
  private void assertAnsweredWriteIsNotAbortedAfter(Consumer<SimReplica> crash) {
    s.write(1);
    s.runBriefly();
    failEverywhere();

    s.sim.replicas().forEach(crash);
    s.startAllBut();
    s.sim.scheduler().runFor(3_000);
    assertThat(failures).isGreaterThan(s.cluster().size());
    assertThat(sent(AbortMessage.AbortVote.class)).isEmpty();
    assertThat(askWhereStuck()).isNotEmpty().allMatch(StuckStatement::mayHaveReplied);
    sendAdminAbort(SimKeys.ADMIN, furthestAbort(askWhereStuck()), s.allBut());
    assertThat(sent(AbortMessage.AbortVote.class)).isEmpty();

    failingReplicas.clear();
    s.finish();
    assertThat(s.oracle.commandsExecuted()).isEqualTo(3);
  }

  private void failEverywhere() {
    IntStream.of(s.allBut()).forEach(failingReplicas::add);
  }

  /**
   * Starts a write whose outcome the oracle does not check, so that an abort of it is no violation.
   */
  private SimClient.SimCall uncheckedWrite() {
    return s.client.call(s.oracle.issue(s.client, false, 0), outcome -> {});
  }

  /**
   * Starts a query that the client has to get ordered. An empty operation goes first, which keeps
   * the client from trying a one-round read.
   */
  private SimClient.SimCall submitOrdered(Operation query) {
    reader.call(Operation.NOTHING, outcome -> {});
    return reader.call(query, outcome -> {});
  }

  /** Starts ordered queries that each take {@code millis} to execute. */
  private List<SimClient.SimCall> submitSlowQueries(int queries, long millis) {
    return Stream.generate(() -> submitOrdered(Cost.of(millis, false).toQuery()))
        .limit(queries)
        .toList();
  }

  /**
   * Asks every replica, as an admin, where its execution waits, and returns the answers. It also
   * clears the network's record of sent messages.
   */
  private List<StuckStatement> askWhereStuck() {
    s.network.clearRecorded();
    ScriptedSender admin = s.newSender(SimKeys.ADMIN);
    s.cluster()
        .replicas()
        .forEach(replica -> admin.sendTo(replica, new AdminMessage.AskStuck().encode()));
    s.runBriefly();
    return s.network.sent("*>c", AdminMessage.StuckReport.class).stream()
        .flatMap(report -> report.statement().stream())
        .toList();
  }

  /** Returns the abort for the latest operation that any of the statements names. */
  private static Abort furthestAbort(List<StuckStatement> statements) {
    return Collections.max(statements.stream().map(each -> each.stop().abort()).toList());
  }

  private AdminApproval approval(ClientId approver, Abort abort) {
    return AdminApproval.sign(s.sim.keyring(approver), approver, new AbortDecision(abort, false));
  }

  /**
   * Tells replicas to abort an operation, over an admin's connection, with an approval that
   * {@code approver} has signed.
   */
  private void sendAdminAbort(ClientId approver, Abort abort, int... replicas) {
    s.newSender(SimKeys.ADMIN)
        .sendBytes(new AdminMessage.DecideAbort(approval(approver, abort)).encode(), replicas);
    s.runBriefly();
  }

  private void sendAbortMessage(ScriptedIntruder byzantine, AbortMessage message, int... replicas) {
    byzantine.sendBytes(new PeerMessage.OfAbort(message).encode(), replicas);
    s.sim.scheduler().runFor(500);
  }

  private AbortMessage.AbortVote byzantineAbortVote(
      Abort abort, Optional<ApprovalQuorum> approval) {
    return AbortMessage.AbortVote.sign(s.sim.keyring(BYZANTINE), BYZANTINE, abort, approval);
  }

  /**
   * Returns an abort refusal in which the Byzantine replica claims to have executed past the
   * operation.
   */
  private AbortMessage.AbortRefusal byzantineAbortRefusal(Abort abort) {
    return new AbortMessage.AbortRefusal(
        abort,
        List.of(Signature.of(
            s.sim.keyring(BYZANTINE), BYZANTINE, SignatureDomain.ABORT_REFUSAL, abort)),
        true);
  }

  private void dropAbortMessages(Class<? extends AbortMessage> kind) {
    s.sim
        .network()
        .setFilter((from, to, message) ->
            !(s.network.decode(from, to, message) instanceof PeerMessage.OfAbort abort
                && kind.isInstance(abort.message())));
  }

  /**
   * Returns the abort messages of one kind that replicas have sent, whether or not they arrived.
   */
  private <T extends AbortMessage> List<T> sent(Class<T> kind) {
    return s.network.sent("*>*", PeerMessage.OfAbort.class).stream()
        .map(PeerMessage.OfAbort::message)
        .filter(kind::isInstance)
        .map(kind::cast)
        .toList();
  }
}
