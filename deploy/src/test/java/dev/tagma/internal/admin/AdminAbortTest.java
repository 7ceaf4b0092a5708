package dev.tagma.internal.admin;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.Abort;
import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.abort.StopStatement;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import java.util.List;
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

  private static int chosen(StopStatement... statements) {
    return AdminAbort.choose(List.of(statements), 2).at().operation();
  }

  private static StopStatement at(int operation, boolean isBound) {
    Abort place = new Abort(1, Digest.of(Bytes.EMPTY), 0, operation, Abort.Kind.DEFER);
    return new StopStatement(new Stop(place, new ClientId("client"), "slow"), isBound, false);
  }
}
