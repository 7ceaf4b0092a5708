package dev.tagma.internal.conformance;

import static dev.tagma.internal.sim.keys.SimKeys.ADMIN;
import static dev.tagma.internal.sim.keys.SimKeys.FAULTY_ADMIN;
import static dev.tagma.internal.sim.keys.SimKeys.SECOND_ADMIN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortDecision;
import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.abort.AbortMessage.AbortCertificate;
import dev.tagma.internal.abort.AbortMessage.AbortVote;
import dev.tagma.internal.abort.AdminApproval;
import dev.tagma.internal.abort.ApprovalQuorum;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import dev.tagma.internal.sim.workload.CostlyService;
import dev.tagma.internal.sim.workload.CostlyService.Cost;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of an abort that two of three admins must approve. One admin is Byzantine, and replica 2 is
 * down or Byzantine. Here f=1, and every replica is an executor. {@link AbortTest} explains the
 * protocol.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"MINBFT", "ZYZZYVA"})
class AbortApprovalsTest {
  private static final ReplicaId BYZANTINE = new ReplicaId(2);

  private final ScriptedCluster s;
  private final SimClient reader;
  private boolean commandsFail;

  AbortApprovalsTest(ProtocolKind protocol) {
    CheckpointInterval interval =
        new CheckpointInterval(ScriptedCluster.INTERVAL, CheckpointInterval.MAX_BYTES);
    s = new ScriptedCluster(
        new SimKeys(protocol, 1, 0, interval, UsigForm.HMAC).withThreeAdmins(ApprovalRules.DEFAULT),
        1,
        OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    for (SimReplica replica : s.sim.replicas()) {
      replica
          .build()
          .setService(() -> new CostlyService(
              s.oracle.service(true), s.sim.scheduler(), replica.id(), 1, time -> {
                if (commandsFail) {
                  throw new OutOfMemoryError();
                }
              }));
    }
    s.startAllBut().write(1);
    s.runBriefly();
    reader = s.sim.newClient(SimKeys.READER, 600_000);
  }

  @Test
  void theSecondAdminsApprovalAbortsAndTheFirstAdminsRepeatedOneDoesNot() {
    s.sim.replica(2).kill();
    SimClient.SimCall call = submitUnfinishable();
    AbortDecision decision = decisionWhereStuck(false);

    approve(ADMIN, decision);
    approve(ADMIN, decision);
    assertThat(sent(AbortVote.class)).isEmpty();
    assertThat(heldApprovals(Optional.empty())).containsExactly(sign(ADMIN, decision));
    approve(SECOND_ADMIN, decision);

    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
    assertThat(heldApprovals(Optional.empty())).isEmpty();
    s.start(2).finish();
  }

  @Test
  void approvalsOfDifferentDecisionsDoNotAddUp() {
    s.sim.replica(2).kill();
    submitUnfinishable();
    AbortDecision decision = decisionWhereStuck(false);

    approve(ADMIN, decision);
    approve(FAULTY_ADMIN, new AbortDecision(decision.abort(), true));
    approve(FAULTY_ADMIN, new AbortDecision(nextOperation(decision.abort()), false));

    assertThat(sent(AbortVote.class)).isEmpty();
  }

  /** The Byzantine admin has a copy of the approval, since executors show it to all admins. */
  @Test
  void aWithdrawnApprovalDoesNotCountEvenIfAnotherAdminSendsItAgain() {
    s.sim.replica(2).kill();
    submitUnfinishable();
    AbortDecision decision = decisionWhereStuck(false);
    approve(ADMIN, decision);

    assertThat(heldApprovals(Optional.of(decision))).isEmpty();
    send(FAULTY_ADMIN, new AdminMessage.DecideAbort(sign(ADMIN, decision)));
    approve(FAULTY_ADMIN, decision);

    assertThat(sent(AbortVote.class)).isEmpty();
  }

  @Test
  void oneAdminCanNeitherCrowdOutNorWithdrawAnothersApproval() {
    s.sim.replica(2).kill();
    SimClient.SimCall call = submitUnfinishable();
    AbortDecision decision = decisionWhereStuck(false);
    approve(ADMIN, decision);

    Stream.iterate(decision.abort(), AbortApprovalsTest::nextOperation)
        .skip(1)
        .limit(3)
        .forEach(other -> approve(FAULTY_ADMIN, new AbortDecision(other, true)));
    send(FAULTY_ADMIN, new AdminMessage.AskAbortApprovals(Optional.of(decision)));

    assertThat(heldApprovals(Optional.empty()))
        .map(AdminApproval::admin)
        .containsExactly(ADMIN, FAULTY_ADMIN);
    approve(SECOND_ADMIN, decision);
    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
  }

  /**
   * A Byzantine replica and the Byzantine admin attach false approvals to a vote, and to a
   * certificate that has the signatures of all executors. An offline backup makes the same check of
   * the certificates in a log.
   */
  @Test
  void aVoteOrCertificateCountsOnlyWithTwoAdminsApprovalsOfExactlyItsAbort() {
    ScriptedIntruders.takeOver(s, 2).leave();
    SimClient.SimCall call = submitUnfinishable();
    AbortDecision decision = decisionWhereStuck(false);
    Abort abort = decision.abort();
    AbortDecision other = new AbortDecision(nextOperation(abort), false);
    AbortDecision forced = new AbortDecision(abort, true);
    AdminApproval own = sign(FAULTY_ADMIN, decision);
    Map<String, List<AdminApproval>> forgeries = new LinkedHashMap<>();
    forgeries.put("one approval", List.of(own));
    forgeries.put("one admin twice", List.of(own, own));
    forgeries.put("a client that is no admin", List.of(own, sign(SimKeys.FAULTY_CLIENT, decision)));
    forgeries.put("one for another operation", List.of(own, sign(ADMIN, other)));
    forgeries.put("both for another", List.of(sign(FAULTY_ADMIN, other), sign(ADMIN, other)));
    forgeries.put("one without force", List.of(sign(FAULTY_ADMIN, forced), sign(ADMIN, decision)));
    forgeries.put(
        "force added after signing",
        List.of(
            sign(FAULTY_ADMIN, forced),
            new AdminApproval(ADMIN, forced, sign(ADMIN, decision).signature())));
    forgeries.put(
        "another epoch", List.of(own, AdminApproval.sign(inNextEpoch(ADMIN), ADMIN, decision)));
    forgeries.put(
        "another's signature", List.of(own, new AdminApproval(ADMIN, decision, own.signature())));

    forgeries.forEach((what, approvals) -> {
      AbortCertificate certificate = certificate(abort, approvals);
      assertThatThrownBy(() -> certificate.check(s.sim.keyring(ADMIN)), what)
          .isInstanceOf(MalformedException.class);
      sendAsByzantine(vote(BYZANTINE, abort, approvals));
      sendAsByzantine(certificate);
      assertThat(sent(AbortVote.class)).as(what).allMatch(this::isByzantine);
      assertThat(call.outcome()).as(what).isEmpty();
    });

    sendAsByzantine(vote(BYZANTINE, abort, List.of(own, sign(ADMIN, decision))));
    assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Threw.class);
  }

  /** After a power cut, each replica fails while it replays a write that it has answered. */
  @Test
  void anAnsweredWriteIsAbortedOnlyIfBothAdminsForceIt() {
    commandsFail = true;
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut(2).sim.scheduler().runFor(3_000);
    AbortDecision forced = decisionWhereStuck(true);
    AbortDecision plain = new AbortDecision(forced.abort(), false);

    approve(ADMIN, plain);
    approve(SECOND_ADMIN, plain);
    approve(FAULTY_ADMIN, forced);
    assertThat(sent(AbortVote.class)).isEmpty();
    approve(ADMIN, forced);

    assertThat(sent(AbortCertificate.class)).isNotEmpty();
  }

  /** With a replica down, a slot of 20 queries of 200 ms each runs to its end in 4 s. */
  @Test
  void oneAdminsQuestionsAndApprovalsDoNotHoldUpASlowSlot() {
    s.sim.replica(2).kill();
    List<SimClient.SimCall> slow = submitSlowQueries(20);

    long millis = s.millisOf(() -> {
      s.sim.scheduler().runFor(2_000);
      approve(FAULTY_ADMIN, decisionWhereStuck(true));
      slow.forEach(s::complete);
    });

    assertThat(millis).isLessThan(7_000);
    assertThat(sent(AbortMessage.Stuck.class)).isEmpty();
    assertThat(sent(AbortVote.class)).isEmpty();
  }

  @Test
  void twoAdminsCutASlowSlotThoughExecutionHasMovedOnBetweenTheirApprovals() {
    s.sim.replica(2).kill();
    List<SimClient.SimCall> slow = submitSlowQueries(60);
    s.sim.scheduler().runFor(3_000);
    approve(ADMIN, decisionWhereStuck(false));
    s.sim.scheduler().runFor(2_000);

    approve(SECOND_ADMIN, decisionWhereStuck(false));

    slow.forEach(s::complete);
    assertThat(sent(AbortCertificate.class))
        .isNotEmpty()
        .allMatch(cut -> cut.abort().kind() == Abort.Kind.DEFER);
    s.start(2).finish();
  }

  /**
   * Only replica 0 gets the second approval of cutting a slow slot. Its abort messages are lost for
   * a while, so the other correct replicas execute on. Byzantine replica 2 claims to be stuck where
   * replica 0 is. If replica 0 voted at once, it would wait for good for a vote that replica 2
   * withholds.
   */
  @Test
  void aByzantineReplicaCannotBindAnExecutorToACutThatTheOthersHavePassed() {
    ScriptedIntruders.takeOver(s, 2).leave();
    List<SimClient.SimCall> slow = submitSlowQueries(60);
    s.sim.scheduler().runFor(3_000);
    AbortDecision decision = decisionWhereStuck(false);
    s.network.drop("0>*", PeerMessage.OfAbort.class);
    approve(ADMIN, decision);
    s.newSender(FAULTY_ADMIN)
        .sendBytes(new AdminMessage.DecideAbort(sign(FAULTY_ADMIN, decision)).encode(), 0);
    s.sim.await(
        "replica 0 is stuck", () -> !sentBy("0", AbortMessage.Stuck.class).isEmpty());

    sendAsByzantine(sentBy("0", AbortMessage.Stuck.class).get(0));
    s.network.heal();

    slow.forEach(s::complete);
  }

  private SimClient.SimCall submitUnfinishable() {
    SimClient.SimCall call = submitOrdered(new Cost(1, 0, false, Cost.ALL_REPLICAS, Cost.ALWAYS));
    s.runBriefly();
    return call;
  }

  /** Starts ordered queries that each take 200 ms to execute. */
  private List<SimClient.SimCall> submitSlowQueries(int queries) {
    return Stream.generate(() -> submitOrdered(Cost.of(200, false)))
        .limit(queries)
        .toList();
  }

  /** The empty operation keeps the client from trying a one-round read. */
  private SimClient.SimCall submitOrdered(Cost query) {
    reader.call(Operation.NOTHING, outcome -> {});
    return reader.call(query.toQuery(), outcome -> {});
  }

  /** Asks the executors where they stand, and returns the decision to abort there. */
  private AbortDecision decisionWhereStuck(boolean force) {
    send(FAULTY_ADMIN, new AdminMessage.AskStuck());
    StuckStatement statement =
        s.network.last("0>c", AdminMessage.StuckReport.class).statement().orElseThrow();
    return AbortDecision.of(s.cluster(), statement.stop().abort(), force);
  }

  /** Returns the approvals that replica 0 shows the first admin, which may withdraw its own. */
  private List<AdminApproval> heldApprovals(Optional<AbortDecision> withdrawn) {
    send(ADMIN, new AdminMessage.AskAbortApprovals(withdrawn));
    return s.network.last("0>c", AdminMessage.AbortApprovals.class).approvals();
  }

  private void approve(ClientId admin, AbortDecision decision) {
    send(admin, new AdminMessage.DecideAbort(sign(admin, decision)));
  }

  private void send(ClientId admin, AdminMessage message) {
    ScriptedSender sender = s.newSender(admin);
    sender.sendBytes(message.encode(), s.allBut(2));
    s.runBriefly();
    sender.leave();
  }

  /** Uses a new connection for each message, since a forged message closes its connection. */
  private void sendAsByzantine(AbortMessage message) {
    ScriptedSender byzantine = s.newSender(BYZANTINE);
    byzantine.sendBytes(new PeerMessage.OfAbort(message).encode(), s.allBut(2));
    s.sim.scheduler().runFor(500);
    byzantine.leave();
  }

  private AdminApproval sign(ClientId admin, AbortDecision decision) {
    return AdminApproval.sign(s.sim.keyring(admin), admin, decision);
  }

  private AbortVote vote(ReplicaId voter, Abort abort, List<AdminApproval> approvals) {
    return AbortVote.sign(
        s.sim.keyring(voter), voter, abort, Optional.of(new ApprovalQuorum(approvals)));
  }

  private AbortCertificate certificate(Abort abort, List<AdminApproval> approvals) {
    return new AbortCertificate(
        abort,
        s.cluster().replicas().stream()
            .map(id -> vote(id, abort, approvals).signature())
            .toList(),
        Optional.of(new ApprovalQuorum(approvals)));
  }

  private boolean isByzantine(AbortVote vote) {
    return vote.signature().signer().equals(BYZANTINE);
  }

  private Keyring inNextEpoch(ClientId admin) {
    ClusterConfig now = s.cluster();
    ClusterConfig next = new ClusterConfig(
        now.id(),
        now.epoch() + 1,
        now.protocol(),
        now.f(),
        now.witnesses(),
        now.service(),
        now.usigForm(),
        now.checkpointInterval(),
        now.members(),
        now.clients(),
        now.rules(),
        now.firstPrimary(),
        Optional.empty());
    return s.sim.keyring(admin).forEpoch(next);
  }

  private static Abort nextOperation(Abort abort) {
    return new Abort(
        abort.slot(), abort.history(), abort.envelope(), abort.operation() + 1, abort.kind());
  }

  private <T extends AbortMessage> List<T> sent(Class<T> kind) {
    return sentBy("*", kind);
  }

  private <T extends AbortMessage> List<T> sentBy(String sender, Class<T> kind) {
    return s.network.sent(sender + ">*", PeerMessage.OfAbort.class).stream()
        .map(PeerMessage.OfAbort::message)
        .filter(kind::isInstance)
        .map(kind::cast)
        .toList();
  }
}
