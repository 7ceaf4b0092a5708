package dev.tagma.internal.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.AbortDecision;
import dev.tagma.internal.abort.AdminApproval;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ApprovalRules;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.sim.keys.SimKeys;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class AdminAbortRunnerTest {
  @Test
  void aSlowSlotIsAbortedAtTheFurthestReportedOperation() {
    assertThat(chosen(stuckAt(3, false), stuckAt(9, false), stuckAt(5, false))).isEqualTo(9);
  }

  @Test
  void theOperationThatEnoughExecutorsAreBoundToWinsOverAByzantineExecutorsLaterOne() {
    assertThat(chosen(stuckAt(3, true), stuckAt(9_000, true), stuckAt(3, true))).isEqualTo(3);
  }

  @Test
  void anExecutorThatIsUpAndNotStuckPreventsAnAbortAndOneThatIsDownDoesNot() {
    ReplicaPoller.Report<AdminMessage.StuckReport> down =
        new ReplicaPoller.Report<>(new ReplicaId(1), Optional.empty(), "nothing listens there");
    ReplicaPoller.Report<AdminMessage.StuckReport> running = new ReplicaPoller.Report<>(
        new ReplicaId(2), Optional.of(new AdminMessage.StuckReport(Optional.empty())), "");

    assertThatThrownBy(() -> AdminAbortRunner.refuseIfOneMayHaveFinished(List.of(down, running)))
        .hasMessageContaining("replica 2 says that it is not stuck");
  }

  @Test
  void onlyAnAdminsOwnSignatureOnTheDecisionShowsItAsAnApprover() {
    SimKeys keys = new SimKeys(
            ProtocolKind.PBFT, 1, 0, new CheckpointInterval(4, 1 << 20), UsigForm.HMAC)
        .withThreeAdmins(ApprovalRules.DEFAULT);
    AbortDecision decision =
        AbortDecision.of(keys.cluster(), stuckAt(3, true).stop().abort(), false);
    AdminApproval real = AdminApproval.sign(keys.keyring(SimKeys.ADMIN), SimKeys.ADMIN, decision);
    List<AdminApproval> lies = List.of(
        new AdminApproval(SimKeys.SECOND_ADMIN, decision, real.signature()),
        new AdminApproval(
            SimKeys.ADMIN, new AbortDecision(decision.abort(), true), real.signature()),
        AdminApproval.sign(keys.keyring(SimKeys.READER), SimKeys.READER, decision));

    assertThat(AdminAbortRunner.checked(
                keys.keyring(SimKeys.ADMIN), List.of(lies, List.of(real), List.of(real)))
            .values())
        .containsExactly(new AbortProposal(
            decision.id(keys.cluster()), "cuts the slow slot 1 short", List.of(SimKeys.ADMIN)));
  }

  private static int chosen(StuckStatement... statements) {
    return AdminAbortRunner.choose(List.of(statements), 2).abort().operation();
  }

  private static StuckStatement stuckAt(int operation, boolean isBound) {
    Abort place = new Abort(1, Digest.of(Bytes.EMPTY), 0, operation, Abort.Kind.DEFER);
    return new StuckStatement(new StopPoint(place, new ClientId("client"), "slow"), isBound, false);
  }
}
