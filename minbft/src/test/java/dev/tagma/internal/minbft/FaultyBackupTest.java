package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests that a Byzantine backup, replica 1, can neither mislead the other replicas nor delay them.
 */
class FaultyBackupTest {
  private static final ReplicaId R0 = new ReplicaId(0);
  private static final ReplicaId R2 = new ReplicaId(2);
  private static final Digest WRONG = Digest.of(Bytes.EMPTY);

  private final ScriptedCluster script = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 2);
  private final Simulation sim = script.sim;

  @Test
  void aVoteForAnotherHistoryDoesNotCount() {
    ByzantineMinBft byzantine = new ByzantineMinBft(script, 1);
    script.isolate(2);
    script.oracle.write(script.client, false, 0);
    script.runBriefly();

    byzantine.send(byzantine.certify(new Commit(new Position(0, 1, WRONG))), 0);
    script.runBriefly();

    assertThat(sim.replica(0).counterValuesSpent())
        .as("the primary has proposed")
        .isPositive();
    assertThat(sim.executed(0)).isZero();
  }

  @Test
  void aBackupsPrepareOrdersNothing() {
    new ByzantineMinBft(script, 1).propose(script.batch(), 0, 2);
    script.runBriefly();

    assertThat(script.oracle.commandsExecuted()).isZero();
  }

  @Test
  void aBackupsUsigCertificateCannotPassForThePrimarysEvenWithASharedKey() {
    ByzantineMinBft byzantine = new ByzantineMinBft(script, 1);
    Batch batch = script.batch();
    Bundle forged = new Bundle(R0, 1, byzantine.prepare(batch).bundle().messages());

    byzantine.offer(batch, 2);
    byzantine.send(
        new CertifiedBundle(
            forged,
            sim.keys()
                .usig(new ReplicaId(1), 0)
                .createUi(1, forged.digest(sim.keys().cluster()))),
        2);
    script.runBriefly();

    assertThat(sim.network().rejections())
        .containsExactly("replica 2 rejected replica 1: a bundle's USIG certificate is not valid");
  }

  @Test
  void oneReplicasCheckpointsMakeNothingStableHoweverTheyAreWrapped() {
    ByzantineMinBft byzantine = new ByzantineMinBft(script, 1);
    Message.Checkpoint forgedCheckpoint = byzantine.checkpoint(
        new CheckpointId(ScriptedCluster.INTERVAL, WRONG, WRONG), 99L, 99L, 99L);

    for (Message message : List.of(
        forgedCheckpoint,
        new Message.CheckpointCertificate(List.of(forgedCheckpoint)),
        new Message.CheckpointCertificate(List.of(forgedCheckpoint, forgedCheckpoint)))) {
      byzantine.send(message, 0, 2);
      script.runBriefly();
    }
    script.write(3 * ScriptedCluster.WINDOW);

    sim.awaitAgreement();
    assertThat(sim.network().rejections()).hasSize(4);
  }

  @Test
  void highTruncationPointsWithTheRightRootProveNoMoreThanACorrectReplicaChecked() {
    ByzantineMinBft byzantine = new ByzantineMinBft(script, 1);
    sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(R0)
          && script.network.decode(from, to, bytes) instanceof Message.Checkpoint seen) {
        sim.scheduler()
            .after(
                0,
                () -> byzantine.send(
                    byzantine.checkpoint(seen.statement().checkpointId(), 9_999L, 9_999L, 9_999L),
                    0,
                    2));
      }
      return true;
    });

    script.write(3 * ScriptedCluster.WINDOW);

    sim.awaitAgreement();
  }

  @Test
  void feedingALaggingReplicaOldBundlesOneByOneDoesNotDelayItsCatchUp() {
    ScriptedCluster wide = new ScriptedCluster(
            ProtocolKind.MINBFT, 1, 1, new CheckpointInterval(128, CheckpointInterval.MAX_BYTES))
        .start(0, 1, 2);
    Deque<Message> missed = new ArrayDeque<>();
    wide.sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(R0) && to.equals(new ReplicaId(1))) {
        if (script.network.decode(from, to, bytes) instanceof CertifiedBundle bundle) {
          missed.add(bundle);
        }
      }
      return !to.equals(R2);
    });
    wide.write(400);
    ByzantineMinBft byzantine = new ByzantineMinBft(wide, 1);
    wide.network.heal();
    wide.sim
        .scheduler()
        .every(40, () -> !missed.isEmpty(), () -> byzantine.send(missed.remove(), 2));

    wide.write(1);

    assertThat(missed).hasSizeGreaterThan(300);
  }
}
