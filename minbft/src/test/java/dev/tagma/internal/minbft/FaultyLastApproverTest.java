package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.sim.check.ApprovalOracle;
import dev.tagma.internal.sim.fault.SimOperator;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests that a Byzantine admin who gives a change's last approval cannot stop a correct replica,
 * even with a Byzantine replica's help. The admin never asks correct replica 2 about the change, so
 * that replica's start value comes from correct replica 0 and Byzantine replica 1.
 */
class FaultyLastApproverTest {
  private static final ReplicaId FIRST = new ReplicaId(0);
  private static final ReplicaId BYZANTINE = new ReplicaId(1);

  private final ScriptedCluster s = new ScriptedCluster(
      new SimKeys(
              ProtocolKind.MINBFT,
              1,
              0,
              new CheckpointInterval(ScriptedCluster.INTERVAL, CheckpointInterval.MAX_BYTES),
              UsigForm.HMAC)
          .withThreeAdmins(ApprovalRules.DEFAULT),
      1,
      40_000);

  @Test
  void aForcedProposalDoesNotLetThemChooseAStartValueThatIsFarTooLow() {
    s.startAllBut().write(20 * ScriptedCluster.WINDOW);
    Proposal proposal = propose(true);
    Readiness answer = askReplica0(proposal);

    CallOutcome outcome = approve(proposal, answer, 0);

    s.runBriefly();
    s.finish();
    assertThat(outcome).asString().contains("disagree on the counter of replica 2");
  }

  /** The lie is the largest that is not disputed, and the answer the oldest that still counts. */
  @Test
  void theOldestAnswerAndTheLowestUndisputedValueStillLetTheReplicaGoOn() {
    s.startAllBut().write(20 * ScriptedCluster.WINDOW);
    Proposal proposal = propose(false);
    Readiness answer = askReplica0(proposal);
    s.write((int) (answer.lastSlot() - s.status(0).executed().slot() - 2));

    CallOutcome outcome =
        approve(proposal, answer, answer.counters().get(2) - ScriptedCluster.WINDOW);

    assertThat(outcome).isInstanceOf(CallOutcome.Done.class);
    s.runBriefly();
    s.finish();
    assertThat(s.cluster().epoch()).isEqualTo(1);
  }

  /** View changes use up counter values and no slots, so the answer must expire by its time. */
  @Test
  @Tag("long")
  void askingForOnePrimaryAfterAnotherDoesNotUseUpTheBundlesThatTheReplicaKeeps() {
    s.startAllBut().write(20 * ScriptedCluster.WINDOW);
    Proposal proposal = propose(false);
    Readiness answer = askReplica0(proposal);
    ScriptedSender admin = s.newSender(SimKeys.FAULTY_ADMIN);
    for (int minute = 0; minute < 120; minute++) {
      admin.sendBytes(new AdminMessage.StepDown(0, s.view(0)).encode(), s.allBut());
      s.sim.scheduler().runFor(61_000);
    }
    s.write((int) (answer.lastSlot() - s.status(0).executed().slot() - 8));

    CallOutcome outcome = approve(proposal, answer, answer.counters().get(2));

    s.runBriefly();
    s.finish();
    assertThat(outcome).asString().contains("only 1 replicas have said");
  }

  @Test
  void oneAdminCanHaveOnlyOnePrimaryAMinuteReplaced() {
    s.startAllBut().write(1);
    ScriptedSender admin = s.newSender(SimKeys.FAULTY_ADMIN);
    for (int i = 0; i < 10; i++) {
      admin.sendBytes(new AdminMessage.StepDown(0, s.view(0)).encode(), s.allBut());
      s.sim.scheduler().runFor(5_000);
    }
    assertThat(s.view(0)).isEqualTo(1);

    s.sim.scheduler().runFor(15_000);
    admin.sendBytes(new AdminMessage.StepDown(0, 1).encode(), s.allBut());
    s.runBriefly();
    assertThat(s.view(0)).isEqualTo(2);
  }

  private Proposal propose(boolean force) {
    ProposedAction action = ProposedAction.Change.of(
        s.cluster(),
        new SimReconfigurationPlan(s.sim).change(),
        List.of(),
        force,
        OptionalLong.empty());
    return ApprovalOracle.result(order(new SimOperator(s.sim), new AdminCommand.Propose(action)))
        .orElseThrow();
  }

  private Readiness askReplica0(Proposal proposal) {
    s.newSender(SimKeys.FAULTY_ADMIN)
        .sendBytes(new AdminMessage.AskReady(changeOf(proposal), Integer.MAX_VALUE).encode(), 0);
    s.runBriefly();
    return s.network.last("0>c", AdminMessage.Ready.class).readiness();
  }

  /** Approves with replica 0's answer, and replica 1's lie about replica 2's counter. */
  private CallOutcome approve(Proposal proposal, Readiness answer, long lie) {
    Readiness forged = Readiness.sign(
        s.sim.keyring(BYZANTINE),
        BYZANTINE,
        Digest.of(changeOf(proposal).encode()),
        Integer.MAX_VALUE,
        answer.lastTime() + 86_400_000,
        "",
        List.of(answer.counters().get(0), s.sim.replica(1).counterValuesSpent(), lie));
    return order(
        new SimOperator(s.sim, SimKeys.FAULTY_ADMIN),
        new AdminCommand.Approve(proposal.id(), FIRST, List.of(answer, forged)));
  }

  private ConfigChange changeOf(Proposal proposal) {
    return ((ProposedAction.Change) proposal.action()).forEpoch(s.cluster(), FIRST);
  }

  private CallOutcome order(SimOperator admin, AdminCommand command) {
    return s.sim.await(admin.submit(command, outcome -> {}));
  }
}
