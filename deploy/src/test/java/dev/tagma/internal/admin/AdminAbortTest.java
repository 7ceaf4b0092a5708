package dev.tagma.internal.admin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.abort.StopStatement;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.replica.AdminMessage;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;

class AdminAbortTest {
  @Test
  void aSlowSlotIsCutWhereNoExecutorHasPassed() {
    assertThat(chosen(at(3, false), at(9, false), at(5, false))).isEqualTo(9);
  }

  @Test
  void aLiarsFarPlaceDoesNotKeepTheOthersBound() {
    assertThat(chosen(at(3, true), at(9_000, true), at(3, true))).isEqualTo(3);
  }

  @Test
  void anExecutorThatIsUpAndHasNotStoppedPreventsAnAbortAndOneThatIsDownDoesNot() {
    Canvass.Report<AdminMessage.StopReport> down =
        new Canvass.Report<>(new ReplicaId(1), Optional.empty(), "nothing listens there");
    Canvass.Report<AdminMessage.StopReport> running = new Canvass.Report<>(
        new ReplicaId(2), Optional.of(new AdminMessage.StopReport(Optional.empty())), "");

    assertThatThrownBy(() -> AdminAbort.refuseIfOneMayHaveFinished(List.of(down, running)))
        .hasMessageContaining("replica 2 says that it has not stopped");
  }

  private static int chosen(StopStatement... statements) {
    return AdminAbort.choose(List.of(statements), 2).at().operation();
  }

  private static StopStatement at(int operation, boolean isBound) {
    Abort place = new Abort(1, Digest.of(Bytes.EMPTY), 0, operation, Abort.Kind.DEFER);
    return new StopStatement(new Stop(place, new ClientId("client"), "slow"), isBound, false);
  }
}
