package dev.tagma.internal.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.abort.StuckStatement;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.replica.peer.AdminMessage;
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

  private static int chosen(StuckStatement... statements) {
    return AdminAbortRunner.choose(List.of(statements), 2).abort().operation();
  }

  private static StuckStatement stuckAt(int operation, boolean isBound) {
    Abort place = new Abort(1, Digest.of(Bytes.EMPTY), 0, operation, Abort.Kind.DEFER);
    return new StuckStatement(new StopPoint(place, new ClientId("client"), "slow"), isBound, false);
  }
}
