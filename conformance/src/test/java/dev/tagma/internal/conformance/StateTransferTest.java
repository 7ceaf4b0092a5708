package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests of state transfer. In most of them replica 2 has missed more slots than its peers' logs
 * hold, and so has to fetch the state of a stable checkpoint.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class StateTransferTest {
  private final ProtocolKind protocol;

  private static final ReplicaId R1 = new ReplicaId(1);

  StateTransferTest(ProtocolKind protocol) {
    this.protocol = protocol;
  }

  /**
   * Returns a cluster whose replica 2 is down and has missed eight windows of writes. Its peers'
   * logs keep only four windows below their stable checkpoint.
   */
  private ScriptedCluster clusterWithLaggingReplica(long seed) {
    ScriptedCluster script = new ScriptedCluster(
            protocol, 1, seed, new CheckpointInterval(ScriptedCluster.INTERVAL, 2_000))
        .startAllBut();
    script.write(ScriptedCluster.WINDOW);
    script.sim.replica(2).kill();
    script.write(8 * ScriptedCluster.WINDOW);
    return script;
  }

  @Test
  void aLaggingReplicaFetchesTheStateInAnIdleClusterAndThenServesWhileAnotherIsDown() {
    ScriptedCluster script = clusterWithLaggingReplica(1);

    script.start(2).sim.awaitAgreement();
    script.sim.replica(1).kill();
    script.write(2 * ScriptedCluster.WINDOW);

    assertThat(script.sim.network().stateParts()).isPositive();
  }

  @Test
  void aLaggingReplicaFetchesTheStateWhileAnotherIsDownAndClientsWait() {
    ScriptedCluster script = clusterWithLaggingReplica(1);
    script.sim.replica(1).kill();

    script.start(2).write(2 * ScriptedCluster.WINDOW);

    script.sim.awaitAgreement();
  }

  @Test
  void aLaggingReplicaCatchesUpOverASlowNetworkWhileTheLoadGoesOn() {
    ScriptedCluster script = clusterWithLaggingReplica(1);
    script.sim.network().setConditions(new SimNetwork.Conditions(20_000, 0, 0, 0));
    script.start(2);

    for (int i = 0;
        i < 500 && script.sim.executed(2) < script.sim.executed(0) - ScriptedCluster.WINDOW;
        i++) {
      script.write(1);
    }

    assertThat(script.sim.executed(2))
        .isGreaterThanOrEqualTo(script.sim.executed(0) - ScriptedCluster.WINDOW);
  }

  /**
   * Byzantine replica 1 either ignores each request for state, or answers it with the requested
   * keys in place of their values. Replica 2 must get those pieces from another peer.
   */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aPeerThatSendsWrongStateOrNoneOnlyDelaysTheTransfer(boolean answers) {
    ScriptedCluster script = clusterWithLaggingReplica(1);
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(script, 1);
    AtomicInteger asked = new AtomicInteger();
    script.sim.network().setFilter((from, to, bytes) -> {
      Decoder in = new Decoder(bytes);
      if (from instanceof ReplicaId && to.equals(R1) && in.tag() == PeerMessage.WANT_STATE) {
        PeerMessage.WantState want =
            (PeerMessage.WantState) PeerMessage.read(PeerMessage.WANT_STATE, in);
        asked.incrementAndGet();
        if (answers) {
          script
              .sim
              .scheduler()
              .after(
                  0,
                  () -> byzantine.sendBytes(
                      new PeerMessage.StatePart(want.id(), want.keys()).encode(), 2));
        }
      }
      return true;
    });

    script.start(2).sim.awaitAgreement();

    assertThat(asked).hasPositiveValue();
  }

  /**
   * Replica 0 sends replica 2 no state, while a write every 10 ms makes a new checkpoint each time.
   * The transfer must finish within 3 s, although its target keeps moving.
   */
  @Test
  @Tag("long")
  void aSilentPeerDoesNotKeepATransferFromFinishingUnderLoad() {
    ScriptedCluster script =
        new ScriptedCluster(protocol, 1, 1, new CheckpointInterval(1, 2_000)).startAllBut(2);
    script.write(8 * ScriptedCluster.WINDOW);
    script.network.drop("0>2", PeerMessage.StatePart.class);
    script
        .start(2)
        .sim
        .await(
            "replica 2 is fetching the state",
            () -> script.status(2).fetching() || script.sim.executed(2) > 0);

    for (long end = script.now() + 3_000;
        script.now() < end;
        script.sim.scheduler().runFor(10)) {
      script.write(1);
    }

    assertThat(script.status(2).fetching()).isFalse();
    assertThat(script.sim.network().stateParts()).isPositive();
  }

  /**
   * Replica 2 is 13 windows behind, and no peer's log reaches back more than 11. It must turn to
   * state transfer at once. While it waited for the slots, it would log the certificate of every
   * new checkpoint, and could drop none of them.
   */
  @Test
  void aLaggingReplicaDoesNotWaitForSlotsThatNoLogCanHoldAnyMore() {
    ScriptedCluster script = new ScriptedCluster(protocol, 1).startAllBut(2);
    script.write(13 * ScriptedCluster.WINDOW);

    long millis = script.millisOf(
        () -> script.start(2).sim.await("replica 2 has a state", () -> script.sim.executed(2) > 0));

    assertThat(millis).isLessThan(1_000);
  }

  /**
   * Replica 2's state transfer is held up for 8 s, while the others take 600 checkpoints. Replica 2
   * goes on voting and logging, so its history has to skip ahead to keep its log bounded.
   */
  @Test
  @Tag("long")
  void theLogDoesNotGrowWithTheCheckpointsThatPassDuringALongTransfer() {
    ScriptedCluster script = ScriptedCluster.withInterval(protocol, 1).startAllBut(2);
    SimReplica lagging = script.sim.replica(2);
    script.write(4 * ScriptedCluster.WINDOW);
    script.start(2);
    lagging.pauseStage("checkpoint", 8_000);
    script.sim.await("replica 2 is fetching the state", () -> script.status(2).fetching());

    long largest = 0;
    for (int i = 0; i < 600; i++) {
      script.write(1);
      script.sim.scheduler().runFor(5);
      largest = Math.max(largest, lagging.disk().bytes());
    }

    assertThat(script.status(2).fetching()).isTrue();
    assertThat(largest).isLessThan(100_000);
    script.sim.replica(1).kill();
    script.finish();
  }

  /**
   * While replica 2's state transfer is held up, the others get so far ahead that its history skips
   * to their checkpoint. The transfer then ends with a state from before the skipped slots. Replica
   * 2 must fetch a newer state, and not execute the later slots on the old one.
   */
  @Test
  void aTransferThatEndsFarBehindIsFollowedByAnotherAndRunsNoSlot() {
    ScriptedCluster script = ScriptedCluster.withInterval(protocol, 1).startAllBut(2);
    script.write(4 * ScriptedCluster.WINDOW);
    script.runBriefly();
    script.network.clearRecorded();
    script.start(2);
    script.sim.await(
        "replica 2 has asked for the state",
        () -> !script.network.sent("2>*", PeerMessage.WantState.class).isEmpty());
    script.sim.replica(2).pauseStage("checkpoint", 3_000);
    script.sim.scheduler().runFor(20);
    // Replica 2 misses so many slots that its history skips them. It then logs two more slots.
    script.isolate(2);
    script.write(8 * ScriptedCluster.WINDOW);
    script.runBriefly();
    script.network.heal();
    script.runBriefly();
    script.write(2);

    script.sim.awaitAgreement();
    assertThat(script.status(2).differedAt()).isZero();
    script.sim.replica(1).kill();
    script.finish();
  }

  /**
   * Byzantine replica 0 has the batches that replica 2 lacks, and sends it one every 500 ms, so the
   * catch-up never stalls. Replica 2 must give up on the catch-up after 10 s, which is about 20
   * batches, and fetch the state.
   */
  @Test
  void aPeerThatSendsOldSlotsSlowlyDoesNotKeepAReplicaFromFetchingTheState() {
    ScriptedCluster script = new ScriptedCluster(protocol, 1).startAllBut(2);
    script.write(8 * ScriptedCluster.WINDOW);
    List<Batch> all = script.network.sent("0>1", PeerMessage.Offer.class).stream()
        .map(PeerMessage.Offer::batch)
        .toList();
    long stable = script.status(1).stored().slot();
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(script, 0);
    script.start(2);
    Deque<Batch> unsent = new ArrayDeque<>(all);
    script.sim.scheduler().every(500, () -> !unsent.isEmpty(), () -> {
      List<Digest> digests = all.stream()
          .map(Batch::digest)
          .limit(script.status(1).stored().slot())
          .toList();
      byzantine.sendBytes(new PeerMessage.HistoryPart(0, digests).encode(), 2);
      byzantine.offer(unsent.remove(), 2);
    });

    script.sim.await("replica 2 has the checkpoint", () -> script.sim.executed(2) >= stable);

    assertThat(unsent.size()).isBetween(all.size() - 30, all.size() - 15);
  }

  /**
   * Replica 2 loses its state 20 times. Its log reaches back to the first slot, so each start
   * replays the whole log.
   */
  @Test
  void replayingTheLogAgainAndAgainDoesNotGrowIt() {
    ScriptedCluster script = ScriptedCluster.withInterval(protocol, 1).startAllBut();
    script.write(12);
    script.runBriefly();
    long before = script.sim.replica(2).disk().bytes();

    for (int i = 0; i < 20; i++) {
      script.sim.replica(2).loseState();
      script.start(2).runBriefly();
    }

    assertThat(script.sim.replica(2).disk().bytes()).isLessThanOrEqualTo(before);
  }

  @Test
  @Tag("long")
  void aPowerCutAtAnyStepOfATransferOnlyDelaysTheTransfer() {
    for (int step = 0; step < 40; step++) {
      ScriptedCluster script = clusterWithLaggingReplica(step);
      SimReplica lagging = script.sim.replica(2);
      lagging.failAfter(step, () -> {
        lagging.cutPower();
        script.sim.scheduler().after(1_000, lagging::start);
      });

      script.start(2).runBriefly();
      script.sim.heal();
      script.sim.replica(1).kill();
      script.write(ScriptedCluster.INTERVAL);

      script.sim.awaitAgreement();
    }
  }

  /**
   * Replica 1's stored state fails its checksums while replica 2 needs a state transfer. Replica 1
   * must notice the damage when it reads those entries, and repair all of it at once.
   */
  @Test
  void damageThatARunningReplicaFindsInItsStateIsRepaired() {
    ScriptedCluster script = clusterWithLaggingReplica(1);
    // Each call damages a random eighth of the entries.
    IntStream.range(0, 4).forEach(time -> script.sim.replica(1).damageState());

    script.start(2).write(2 * ScriptedCluster.WINDOW);
    script.sim.awaitAgreement();

    assertThat(script.sim.replica(1).repairs()).isEqualTo(1);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aReplicaWhoseStateWasDeletedFetchesItAgain(int index) {
    ScriptedCluster script = clusterWithLaggingReplica(1);

    script.sim.replica(index).loseState();
    script.start(index).write(ScriptedCluster.WINDOW);

    script.sim.awaitAgreement();
    assertThat(script.sim.network().stateParts()).isPositive();
  }
}
