package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that a Byzantine replica cannot make a peer resend without limit. Almost a whole checkpoint
 * interval of the largest size has been ordered. Replica 2 then repeats its very first progress
 * report to replica 1 at every tick, and so claims to lack all of those slots.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"MINBFT", "PBFT", "ZYZZYVA"})
@Tag("long")
class ResendBudgetTest {
  private static final int TICKS = 200;

  /**
   * The allowance on top of the budget. The first answer is sent whole whatever its size, and
   * replica 1's own progress reports are not charged to the budget.
   */
  private static final int FIRST_ANSWER_BYTES = 1 << 20;

  private final ScriptedCluster s;
  private final Encodable firstReport;

  ResendBudgetTest(ProtocolKind protocol) {
    s = ScriptedCluster.withInterval(protocol, CheckpointInterval.MAX_SLOTS).startAllBut();
    s.runBriefly();
    firstReport = (Encodable) s.network.all("2>1").stream()
        .filter(message -> message.getClass().getSimpleName().equals("Progress"))
        .findFirst()
        .orElseThrow();
    s.write(CheckpointInterval.MAX_SLOTS - 10);
    s.runBriefly();
  }

  @Test
  void votesAreResentAtALimitedRate() {
    assertResendsStayWithinBudget();
  }

  @Test
  void theProofThatAViewHasBegunIsResentAtALimitedRate() {
    s.forceViewChange(0, s.allBut());
    s.write(1);

    assertResendsStayWithinBudget();
  }

  /**
   * Repeats the stale progress report at every tick. Replica 1 must keep answering, with at least a
   * quarter of the budget, and must not exceed the budget.
   */
  private void assertResendsStayWithinBudget() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    s.network.clearRecorded();
    for (int tick = 0; tick < TICKS; tick++) {
      byzantine.send(firstReport, 1);
      s.sim.scheduler().runFor(Protocol.TICK_MILLIS);
    }

    assertThat(s.network.all("1>2").stream()
            .mapToLong(message -> ResendBudget.cost((Encodable) message))
            .sum())
        .isBetween(
            (long) TICKS * ResendBudget.BYTES_PER_TICK / 4,
            (long) TICKS * ResendBudget.BYTES_PER_TICK + FIRST_ANSWER_BYTES);
  }
}
