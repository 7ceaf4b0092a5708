package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.Simulation;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Replica 1 lies, and must neither mislead the others nor hold them up. */
class FaultyBackupTest {
  private static final ReplicaId R0 = new ReplicaId(0);
  private static final ReplicaId R2 = new ReplicaId(2);
  private static final Digest WRONG = Digest.of(Bytes.EMPTY);

  private final Script script = new Script(ProtocolKind.MINBFT, 1).start(0, 2);
  private final Simulation sim = script.sim;

  @Test
  void aVoteForAnotherHistoryDoesNotCount() {
    Faulty liar = new Faulty(script, 1);
    script.isolate(2);
    script.oracle.write(script.client, false, 0);
    script.settle();

    liar.send(liar.certify(new Commit(new Position(0, 1, WRONG))), 0);
    script.settle();

    assertThat(sim.replica(0).counterValuesSpent())
        .as("the primary has proposed")
        .isPositive();
    assertThat(sim.executed(0)).isZero();
  }

  @Test
  void aBackupsPrepareOrdersNothing() {
    new Faulty(script, 1).propose(script.batch(), 0, 2);
    script.settle();

    assertThat(script.oracle.commandsExecuted()).isZero();
  }

  @Test
  void withASharedKeyAUiStillCannotPassForThePrimarys() {
    Faulty liar = new Faulty(script, 1);
    Batch batch = script.batch();
    Bundle forged = new Bundle(R0, 1, liar.prepare(batch).bundle().headers());

    liar.offer(batch, 2);
    liar.send(
        new Certified(
            forged,
            sim.keys()
                .usig(new ReplicaId(1), 0)
                .createUi(1, forged.digest(sim.keys().cluster()))),
        2);
    script.settle();

    assertThat(sim.network().rejections())
        .containsExactly("replica 2 rejected replica 1: a bundle's UI is not valid");
  }

  @Test
  void oneReplicasCheckpointsMakeNothingStableHoweverTheyAreWrapped() {
    Faulty liar = new Faulty(script, 1);
    Message.Checkpoint lie =
        liar.checkpoint(new Snapshot(Script.INTERVAL, WRONG, WRONG), 99L, 99L, 99L);

    for (Message message :
        List.of(lie, new Message.Proof(List.of(lie)), new Message.Proof(List.of(lie, lie)))) {
      liar.send(message, 0, 2);
      script.settle();
    }
    script.write(3 * Script.WINDOW);

    sim.awaitAgreement();
    assertThat(sim.network().rejections()).hasSize(4);
  }

  @Test
  void highMarksWithTheRightRootProveNoMoreThanACorrectReplicaChecked() {
    Faulty liar = new Faulty(script, 1);
    sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(R0)
          && script.wires.decode(from, to, bytes) instanceof Message.Checkpoint seen) {
        sim.scheduler()
            .after(
                0,
                () -> liar.send(
                    liar.checkpoint(seen.claim().snapshot(), 9_999L, 9_999L, 9_999L), 0, 2));
      }
      return true;
    });

    script.write(3 * Script.WINDOW);

    sim.awaitAgreement();
  }

  @Test
  void feedingALaggardOldBundlesOneByOneDoesNotHoldItBack() {
    Script wide =
        new Script(ProtocolKind.MINBFT, 1, 1, new Cadence(128, Cadence.MAX_BYTES)).start(0, 1, 2);
    Deque<Message> missed = new ArrayDeque<>();
    wide.sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(R0) && to.equals(new ReplicaId(1))) {
        if (script.wires.decode(from, to, bytes) instanceof Certified bundle) {
          missed.add(bundle);
        }
      }
      return !to.equals(R2);
    });
    wide.write(400);
    Faulty liar = new Faulty(wide, 1);
    wide.wires.heal();
    wide.sim.scheduler().every(40, () -> !missed.isEmpty(), () -> liar.send(missed.remove(), 2));

    wide.write(1);

    assertThat(missed).hasSizeGreaterThan(300);
  }
}
