package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.protocol.ResendBudget;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests that resending a very long stream is rate-limited. The Byzantine replica 2 has filled its
 * stream with bundles that have no effect, and sent them only to replica 1.
 */
class LongStreamTest {
  private static final int BUNDLES = 20_000;

  private final ScriptedCluster s =
      new ScriptedCluster(ProtocolKind.MINBFT, 1, 1, CheckpointInterval.DEFAULT).start(1);
  private final ByzantineMinBft byzantine = new ByzantineMinBft(s, 2);

  LongStreamTest() {
    for (int i = 0; i < BUNDLES; i++) {
      byzantine.send(byzantine.certify(new StreamMessage.ViewChange(0)), 1);
      s.sim.scheduler().runFor(i % 50 == 0 ? 10 : 0);
    }
    s.runBriefly();
    s.network.clearRecorded();
  }

  @Test
  void theStreamsOwnerIsResentOneBundleForAProgressReport() {
    repeat(new Progress(1, 0, List.of(0L, 0L, 0L), List.of(0L, 0L, 0L)), 10);

    assertThat(bundlesOn("1>2")).isBetween(1L, 10L);
  }

  @Test
  void aLaggingReplicaGetsALimitedBurstForEachProgressReportWithoutPause() {
    s.start(0);
    int reports = 0;
    for (long sent = 0; sent < BUNDLES && reports < 100; reports++) {
      s.network.clearRecorded();
      s.sim.scheduler().runFor(2 * Protocol.TICK_MILLIS);
      assertThat(bundlesOn("1>0")).isLessThanOrEqualTo(1_024);
      sent += bundlesOn("1>0");
    }
    s.runBriefly();

    assertThat(reports).isLessThanOrEqualTo(BUNDLES / 1_024 + 4);
    assertThat(s.network.last("0>1", Progress.class).checkedUpTo().get(2)).isEqualTo(BUNDLES);
  }

  @Test
  void evidenceThatIncludesTheStreamIsServedAtALimitedRate() {
    ViewChangeEvidence evidence = byzantine.viewChangeWithoutVotes(1);
    s.forceViewChange(0, 1);
    byzantine.send(evidence, 1);
    s.runBriefly();
    s.network.clearRecorded();

    int ticks = evidence.encode().length / ResendBudget.BYTES_PER_TICK;
    repeat(new Message.WantEvidence(List.of(evidence.digest())), ticks + 10);

    assertThat(s.network.all("1>2"))
        .filteredOn(ViewChangeEvidence.class::isInstance)
        .hasSize(2);
  }

  private void repeat(Message message, int ticks) {
    for (int tick = 0; tick < ticks; tick++) {
      byzantine.send(message, 1);
      s.sim.scheduler().runFor(Protocol.TICK_MILLIS);
    }
  }

  private long bundlesOn(String route) {
    return s.network.all(route).stream()
        .filter(CertifiedBundle.class::isInstance)
        .count();
  }
}
