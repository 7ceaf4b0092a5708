package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.ViewChange;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.protocol.ForwardingHistoryWriter;
import dev.tagma.internal.sim.protocol.Hosts;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Tests with a Byzantine primary, replica 0. It can stop progress until it is replaced, but must
 * not make the backups diverge, crash or store unbounded data.
 */
class FaultyPrimaryTest {
  private final ScriptedCluster script = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(1, 2);
  private final ByzantineMinBft primary = new ByzantineMinBft(script, 0);
  private final Simulation sim = script.sim;

  @Test
  void twoPreparesForOneSlotGiveBothBackupsTheFirst() {
    Position start = primary.tip;
    script.isolate(2);
    primary.propose(script.batch(), 1);
    Position first = primary.tip;
    script.runBriefly();

    script.network.heal();
    primary.tip = start;
    primary.propose(script.batch(), 2);
    script.runBriefly();

    assertThat(List.of(1, 2))
        .allSatisfy(
            index -> assertThat(sim.status(index).orElseThrow().executed()).isEqualTo(first));
  }

  @Test
  void aLaggingReplicaThatResumesPastTheFirstPrepareRefusesASecond() {
    List<Batch> accepted = new ArrayList<>();
    sim.replica(2).kill();
    sim.replica(2)
        .build()
        .wrapHost(host ->
            Hosts.withHistoryWriter(host, new ForwardingHistoryWriter(host.historyWriter()) {
              @Override
              public boolean append(Batch batch) {
                return accepted.add(batch) && super.append(batch);
              }
            }));
    script.start(2);
    Position start = primary.tip;
    script.isolate(2);
    IntStream.range(0, 2 * ScriptedCluster.INTERVAL)
        .forEach(slot -> primary.propose(script.batch(), 1));
    script.runBriefly();
    primary.echoCheckpoint(1);
    primary.echoCheckpoint(1);
    Position agreed = primary.tip;
    primary.tip = start;
    Batch other = script.batch();
    CertifiedBundle second = primary.prepare(other);

    // Replica 2 receives the checkpoint certificates, and nothing else, before it is sent the
    // second PREPARE.
    script.network.heal().dropAllBut("1>2", CheckpointCertificate.class);
    sim.scheduler().runFor(500);

    primary.offer(other, 2);
    primary.send(second, 2);
    sim.scheduler().runFor(200);
    assertThat(script.network.last("2>*", Progress.class).checkedUpTo().get(0))
        .isEqualTo(second.bundle().counter());

    assertThat(accepted).isEmpty();

    script.network.heal();
    script.runBriefly();
    assertThat(script.status(2).executed()).isEqualTo(agreed);
  }

  @Test
  void aBackupThatThePrimaryStarvesGetsEverythingFromTheOtherBackup() {
    primary.propose(script.batch(), 1);
    primary.propose(script.batch(), 1);

    sim.await("both have executed both", () -> sim.executed(1) == 2 && sim.executed(2) == 2);
  }

  @Test
  void nothingAfterAWithheldBundleCounts() {
    Batch withheld = script.batch();
    CertifiedBundle gap = primary.prepare(withheld);
    primary.propose(script.batch(), 1, 2);
    script.runBriefly();
    assertThat(script.oracle.commandsExecuted()).isZero();

    primary.offer(withheld, 1);
    primary.send(gap, 1);

    sim.await("both slots have run", () -> sim.executed(2) == 2);
  }

  @Test
  void aBatchWithABadSignatureNeverRunsAndEndsTheViewsHistory() {
    primary.propose(script.forgedBatch(), 1, 2);
    script.runBriefly();
    primary.propose(script.batch(), 1, 2);
    script.runBriefly();

    assertThat(script.oracle.commandsExecuted()).isZero();
    assertThat(sim.network().rejections())
        .contains("replica 1 rejected replica 0: an envelope is badly signed");
  }

  @Test
  void aBadSignatureFarIntoABatchIsFoundToo() {
    List<Envelope> envelopes = Stream.concat(
            IntStream.range(0, 100).mapToObj(i -> script.envelope("r" + i)),
            script.forgedBatch().envelopes().stream())
        .toList();

    primary.propose(new Batch(script.now(), script.batch().seed(), envelopes), 1);
    script.runBriefly();

    assertThat(script.oracle.commandsExecuted()).isZero();
    assertThat(sim.network().rejections())
        .containsExactly("replica 1 rejected replica 0: an envelope is badly signed");
  }

  @Test
  void aBundleStuffedWithViewChangesIsRefused() {
    // Remove the script's network filter, which decodes every message and would fail on this
    // malformed bundle.
    sim.network().setFilter(SimNetwork.Filter.ALL);
    primary.send(primary.certify(new ViewChange(0), new ViewChange(0)), 1);
    script.runBriefly();

    assertThat(sim.network().rejections()).singleElement().asString().endsWith("shares its bundle");
  }

  @Test
  void aPrepareThatBreaksTheHashChainIsNotVotedFor() {
    primary.tip = new Position(0, 0, Digest.of(Bytes.EMPTY));

    primary.propose(script.batch(), 1, 2);
    script.runBriefly();

    assertThat(sim.replica(1).counterValuesSpent()).isZero();
  }

  @Test
  void aBatchFromTheFutureWaitsForItsTime() {
    primary.propose(
        script.batch(sim.scheduler().clock(() -> Host.SKEW_MILLIS + 5_000).wallMillis()), 1, 2);

    sim.await("it has run", () -> script.oracle.commandsExecuted() == 1);

    assertThat(sim.scheduler().millis()).isBetween(5_000L, 5_200L);
  }

  @Test
  void aBackupWithASlowClockFollowsOnceAQuorumHasAccepted() {
    sim.replica(2).forceTimeError(-3_600_000);

    primary.propose(script.batch(sim.scheduler().clock(() -> 0).wallMillis()), 1, 2);

    sim.await("replica 2 has run it", () -> sim.executed(2) == 1);
  }

  @Test
  void aLoneBackupFollowsEndlessPreparesNoFurtherThanItsWindow() {
    sim.replica(2).kill();

    IntStream.range(0, 10 * ScriptedCluster.WINDOW)
        .forEach(slot -> primary.propose(script.batch(), 1));
    script.runBriefly();

    assertThat(sim.executed(1)).isPositive().isLessThanOrEqualTo(ScriptedCluster.WINDOW);
    assertThat(sim.replica(1).disk().bytes()).isLessThan(1024L * ScriptedCluster.WINDOW);
  }

  @Test
  void endlessVotesForAnOldSlotDoNotGrowTheLog() {
    IntStream.range(0, ScriptedCluster.INTERVAL)
        .forEach(slot -> primary.propose(script.batch(), 1, 2));
    script.runBriefly();
    long before = sim.replica(1).disk().bytes();

    for (int i = 0; i < 200; i++) {
      primary.send(primary.certify(new Commit(primary.tip)), 1, 2);
      sim.scheduler().runFor(20);
    }

    assertThat(sim.status(1).orElseThrow().stored().slot()).isEqualTo(ScriptedCluster.INTERVAL);
    assertThat(sim.replica(1).disk().bytes()).isEqualTo(before);
  }

  @Test
  void withFiveReplicasThePrimaryAndOneBackupCommitNothing() {
    ScriptedCluster five = new ScriptedCluster(ProtocolKind.MINBFT, 2).start(1);
    new ByzantineMinBft(five, 0).propose(five.batch(), 1);
    five.runBriefly();
    assertThat(five.oracle.commandsExecuted()).isZero();

    five.start(2);

    five.sim.await("it has run", () -> five.oracle.commandsExecuted() == 1);
  }
}
