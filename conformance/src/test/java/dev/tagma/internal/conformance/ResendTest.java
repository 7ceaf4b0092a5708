package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Replica 2 says at every tick that it has none of the many slots since the last checkpoint. */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"MINBFT", "PBFT", "ZYZZYVA"})
class ResendTest {
  private static final int TICKS = 200;

  /** The first answer is whole, and the replica's own reports go on. */
  private static final int FIRST_ANSWER_BYTES = 1 << 20;

  private final Script s;
  private final Encodable firstReport;

  ResendTest(ProtocolKind protocol) {
    s = Script.withInterval(protocol, Cadence.MAX_SLOTS).startAllBut();
    s.settle();
    firstReport = (Encodable) s.wires.all("2>1").stream()
        .filter(message -> message.getClass().getSimpleName().equals("Progress"))
        .findFirst()
        .orElseThrow();
    s.write(Cadence.MAX_SLOTS - 10);
    s.settle();
  }

  @Test
  void votesAreRepeatedAtALimitedRate() {
    assertDrawsLittle();
  }

  @Test
  void soIsTheProofThatAViewHasBegun() {
    s.depose(0, s.allBut());
    s.write(1);

    assertDrawsLittle();
  }

  private void assertDrawsLittle() {
    Intruder liar = Intruders.takeOver(s, 2);
    s.wires.forget();
    for (int tick = 0; tick < TICKS; tick++) {
      liar.send(firstReport, 1);
      s.sim.scheduler().runFor(Protocol.TICK_MILLIS);
    }

    assertThat(s.wires.all("1>2").stream()
            .mapToLong(message -> ResendBudget.cost((Encodable) message))
            .sum())
        .isBetween(
            (long) TICKS * ResendBudget.BYTES_PER_TICK / 4,
            (long) TICKS * ResendBudget.BYTES_PER_TICK + FIRST_ANSWER_BYTES);
  }
}
