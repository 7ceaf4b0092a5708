package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Snapshot;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimNetwork;
import dev.tagma.internal.sim.Simulation;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Replica 1 lies, and must neither mislead the others nor hold them up. */
class FaultyBackupTest {
  private static final ReplicaId R0 = new ReplicaId(0);
  private static final ReplicaId R2 = new ReplicaId(2);
  private static final Digest WRONG = Digest.of(Bytes.EMPTY);

  private final Script script = new Script(1).start(0, 2);
  private final Simulation sim = script.sim;

  @Test
  void aVoteForAnotherHistoryDoesNotCount() {
    Faulty liar = script.takeOver(1);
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
    script.takeOver(1).propose(script.batch(), 0, 2);
    script.settle();

    assertThat(script.oracle.commandsExecuted()).isZero();
  }

  @Test
  void withASharedKeyAUiStillCannotPassForThePrimarys() {
    Faulty liar = script.takeOver(1);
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
    Faulty liar = script.takeOver(1);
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
    Faulty liar = script.takeOver(1);
    sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(R0) && Wires.decode(from, to, bytes) instanceof Message.Checkpoint seen) {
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
    Script wide = new Script(1, 1, new Cadence(128, Cadence.MAX_BYTES)).start(0, 1, 2);
    Deque<Message> missed = new ArrayDeque<>();
    wide.sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(R0) && to.equals(new ReplicaId(1))) {
        if (Wires.decode(from, to, bytes) instanceof Certified bundle) {
          missed.add(bundle);
        }
      }
      return !to.equals(R2);
    });
    wide.write(400);
    Faulty liar = wide.takeOver(1);
    wide.wires.heal();
    wide.sim.scheduler().every(40, () -> !missed.isEmpty(), () -> liar.send(missed.remove(), 2));

    wide.write(1);

    assertThat(missed).hasSizeGreaterThan(300);
  }

  @Test
  void noBytesFromAPeerOrAClientStopAReplica() {
    script.start(1);
    List<byte[]> fromReplicas = new ArrayList<>();
    List<byte[]> fromClients = new ArrayList<>();
    sim.network()
        .setFilter((from, to, bytes) -> !(to instanceof ReplicaId)
            || (from instanceof ReplicaId ? fromReplicas : fromClients).add(bytes));
    script.write(2 * Script.INTERVAL);
    sim.await(script.oracle.read(script.client, false));
    script.depose(2, 0);
    sim.network().setFilter(SimNetwork.Filter.ALL);
    fromReplicas.add(
        new PeerMessage.WantState(1, script.status(0).stored().root(), List.of(Bytes.EMPTY))
            .encode());
    fromReplicas.add(new PeerMessage.StatePart(1, List.of(Bytes.EMPTY)).encode());
    fromReplicas.add(PeerMessage.ofProtocol(new Message.WantEvidence(List.of(WRONG))));
    fromReplicas.add(new PeerMessage.WantHistory(1, 3).encode());
    fromReplicas.add(new PeerMessage.WantBatches(List.of(WRONG)).encode());
    fromReplicas.add(new PeerMessage.HistoryPart(1, List.of(WRONG)).encode());
    fromReplicas.add(new PeerMessage.Forward(script.batch().envelopes().get(0)).encode());
    Faulty peer = script.takeOver(1);
    Actor client = script.actor(script.client.id());

    Random random = new Random(1);
    for (int i = 0; i < 3_000; i++) {
      List<byte[]> samples = i % 3 == 0 ? fromClients : fromReplicas;
      byte[] bytes = samples.get(random.nextInt(samples.size())).clone();
      bytes[random.nextInt(random.nextBoolean() ? Math.min(8, bytes.length) : bytes.length)] =
          (byte) random.nextInt(random.nextBoolean() ? 8 : 256);
      (i % 3 == 0 ? client : peer).sendBytes(bytes, 2 * random.nextInt(2));
      sim.scheduler().runFor(1);
    }

    script.write(Script.WINDOW);
    sim.awaitAgreement();
    assertThat(sim.network().rejections()).hasSizeGreaterThan(1_000);
  }

  @Test
  void aClientThatFloodsABackupIsForwardedForOnlyWithinItsBudget() {
    AtomicInteger forwards = new AtomicInteger();
    sim.network().setFilter((from, to, bytes) -> {
      forwards.addAndGet(
          from.equals(R2) && to.equals(R0) && bytes[0] == PeerMessage.FORWARD ? 1 : 0);
      return true;
    });
    Actor flooder = script.actor(SimKeys.WRITERS.get(1));
    IntStream.range(0, 2_000)
        .forEach(i ->
            flooder.sendBytes(new ToReplica.Submit(false, script.envelope("r" + i)).encode(), 2));
    sim.scheduler().runFor(200);

    assertThat(forwards).hasValueBetween(1, 200);
    sim.await("all have run", () -> script.oracle.commandsExecuted() == 2_000);
  }
}
