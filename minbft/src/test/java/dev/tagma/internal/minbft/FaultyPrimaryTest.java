package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.sim.SimNetwork;
import dev.tagma.internal.sim.Simulation;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Replica 0 lies. It can stop progress, but must not split, crash or bloat the others. */
class FaultyPrimaryTest {
  private final Script script = new Script(1).start(1, 2);
  private final Script.Faulty primary = script.takeOver(0);
  private final Simulation sim = script.sim;

  @Test
  void twoPreparesForOneSlotGiveBothBackupsTheFirst() {
    Position start = primary.tip;
    script.isolate(2);
    primary.propose(script.batch(), 1);
    Position first = primary.tip;
    script.settle();

    sim.network().setFilter(SimNetwork.Filter.ALL);
    primary.tip = start;
    primary.propose(script.batch(), 2);
    script.settle();

    assertThat(List.of(1, 2))
        .allSatisfy(
            index -> assertThat(sim.status(index).orElseThrow().executed()).isEqualTo(first));
  }

  @Test
  void aLaggardThatResumesPastTheFirstPrepareRefusesASecond() {
    Position start = primary.tip;
    script.isolate(2);
    IntStream.range(0, 2 * Script.INTERVAL).forEach(slot -> primary.propose(script.batch(), 1));
    script.settle();
    AtomicReference<Snapshot> checkpoint = watchCheckpointsOfReplicaOne();
    primary.send(primary.checkpoint(checkpoint.get(), 4L, 0L, 0L), 1);
    Position agreed = primary.tip;

    primary.tip = start;
    Batch other = script.batch();
    Certified second = primary.prepare(other);
    // Replica 2 learns the proofs, and nothing else, before it is shown the second PREPARE.
    sim.network()
        .setFilter((from, to, bytes) -> !from.equals(new ReplicaId(1))
            || !to.equals(new ReplicaId(2))
            || Script.decode(from, to, bytes)
                .filter(Message.Proof.class::isInstance)
                .isPresent());
    script.settle();
    primary.send(primary.checkpoint(checkpoint.get(), 8L, 0L, 0L), 1);
    script.settle();
    primary.offer(other, 2);
    primary.send(second, 2);
    script.settle();
    assertThat(sim.executed(2)).isZero();

    sim.network().setFilter(SimNetwork.Filter.ALL);
    script.settle();
    assertThat(sim.status(2).orElseThrow().executed()).isEqualTo(agreed);
  }

  @Test
  void aBackupThatThePrimaryStarvesGetsEverythingFromTheOther() {
    primary.propose(script.batch(), 1);
    primary.propose(script.batch(), 1);

    sim.await("both have executed both", () -> sim.executed(1) == 2 && sim.executed(2) == 2);
  }

  @Test
  void nothingAfterAWithheldBundleCounts() {
    Batch withheld = script.batch();
    Certified gap = primary.prepare(withheld);
    primary.propose(script.batch(), 1, 2);
    script.settle();
    assertThat(script.oracle.commandsExecuted()).isZero();

    primary.offer(withheld, 1);
    primary.send(gap, 1);

    sim.await("both slots have run", () -> sim.executed(2) == 2);
  }

  @Test
  void aBatchWithABadSignatureNeverRunsAndEndsTheLog() {
    byte[] forged = script.batch().encode();
    forged[forged.length - 1] ^= 1;

    primary.propose(Decoder.decode(forged, Batch::read), 1, 2);
    script.settle();
    primary.propose(script.batch(), 1, 2);
    script.settle();

    assertThat(script.oracle.commandsExecuted()).isZero();
    assertThat(sim.network().rejections())
        .contains("replica 1 rejected replica 0: an envelope is badly signed");
  }

  @Test
  void aPrepareThatBreaksTheHashChainIsNotVotedFor() {
    primary.tip = new Position(0, 0, Digest.of(Bytes.EMPTY));

    primary.propose(script.batch(), 1, 2);
    script.settle();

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
    sim.replica(2).setSkew(-3_600_000);

    primary.propose(script.batch(sim.scheduler().clock(() -> 0).wallMillis()), 1, 2);

    sim.await("replica 2 has run it", () -> sim.executed(2) == 1);
  }

  @Test
  void aLoneBackupFollowsEndlessPreparesNoFurtherThanItsWindow() {
    sim.replica(2).kill();

    IntStream.range(0, 10 * Script.WINDOW).forEach(slot -> primary.propose(script.batch(), 1));
    script.settle();

    assertThat(sim.executed(1)).isPositive().isLessThanOrEqualTo(Script.WINDOW);
    assertThat(sim.replica(1).disk().bytes()).isLessThan(1024L * Script.WINDOW);
  }

  @Test
  void endlessVotesForAnOldSlotDoNotGrowTheLog() {
    IntStream.range(0, Script.INTERVAL).forEach(slot -> primary.propose(script.batch(), 1, 2));
    script.settle();
    long before = sim.replica(1).disk().bytes();

    for (int i = 0; i < 200; i++) {
      primary.send(primary.certify(new Vote.Commit(primary.tip)), 1, 2);
      sim.scheduler().runFor(20);
    }

    assertThat(sim.status(1).orElseThrow().checkpoint()).isEqualTo(Script.INTERVAL);
    assertThat(sim.replica(1).disk().bytes()).isEqualTo(before);
  }

  @Test
  void withFiveReplicasThePrimaryAndOneBackupCommitNothing() {
    Script five = new Script(2).start(1);
    five.takeOver(0).propose(five.batch(), 1);
    five.settle();
    assertThat(five.oracle.commandsExecuted()).isZero();

    five.start(2);

    five.sim.await("it has run", () -> five.oracle.commandsExecuted() == 1);
  }

  private AtomicReference<Snapshot> watchCheckpointsOfReplicaOne() {
    AtomicReference<Snapshot> latest = new AtomicReference<>();
    sim.network().setFilter((from, to, bytes) -> {
      if (Script.decode(from, to, bytes).orElse(null) instanceof Message.Checkpoint checkpoint) {
        latest.set(checkpoint.claim().snapshot());
      }
      return !to.equals(new ReplicaId(2));
    });
    script.settle();
    primary.send(primary.checkpoint(latest.get(), 0L, 0L, 0L), 1);
    script.settle();
    assertThat(latest.get().slot()).isEqualTo(2 * Script.INTERVAL);
    return latest;
  }
}
