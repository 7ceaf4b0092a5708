package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.script.Script;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Replica 2 has filled its stream with bundles that say nothing, and told only replica 1. */
class LongStreamTest {
  private static final int BUNDLES = 20_000;

  private final Script s = new Script(ProtocolKind.MINBFT, 1, 1, Cadence.DEFAULT).start(1);
  private final Faulty liar = new Faulty(s, 2);

  LongStreamTest() {
    for (int i = 0; i < BUNDLES; i++) {
      liar.send(liar.certify(new Header.ViewChange(0)), 1);
      s.sim.scheduler().runFor(i % 50 == 0 ? 10 : 0);
    }
    s.settle();
    s.wires.forget();
  }

  @Test
  void itsOwnerDrawsOneBundleOfItForAReport() {
    repeat(new Progress(1, 0, List.of(0L, 0L, 0L), List.of(0L, 0L, 0L)), 10);

    assertThat(bundlesOn("1>2")).isBetween(1L, 10L);
  }

  @Test
  void aLaggardGetsALimitedBurstOfItForEachReportWithoutPause() {
    s.start(0);
    int reports = 0;
    for (long sent = 0; sent < BUNDLES && reports < 100; reports++) {
      s.wires.forget();
      s.sim.scheduler().runFor(2 * Protocol.TICK_MILLIS);
      assertThat(bundlesOn("1>0")).isLessThanOrEqualTo(1_024);
      sent += bundlesOn("1>0");
    }
    s.settle();

    assertThat(reports).isLessThanOrEqualTo(BUNDLES / 1_024 + 4);
    assertThat(s.wires.last("0>1", Progress.class).checked().get(2)).isEqualTo(BUNDLES);
  }

  @Test
  void evidenceThatShowsItIsServedAtALimitedRate() {
    Evidence evidence = liar.viewChangeWithoutVotes(1);
    s.depose(0, 1);
    liar.send(evidence, 1);
    s.settle();
    s.wires.forget();

    int ticks = evidence.encode().length / ResendBudget.BYTES_PER_TICK;
    repeat(new Message.WantEvidence(List.of(evidence.digest())), ticks + 10);

    assertThat(s.wires.all("1>2")).filteredOn(Evidence.class::isInstance).hasSize(2);
  }

  private void repeat(Message message, int ticks) {
    for (int tick = 0; tick < ticks; tick++) {
      liar.send(message, 1);
      s.sim.scheduler().runFor(Protocol.TICK_MILLIS);
    }
  }

  private long bundlesOn(String route) {
    return s.wires.all(route).stream().filter(Certified.class::isInstance).count();
  }
}
