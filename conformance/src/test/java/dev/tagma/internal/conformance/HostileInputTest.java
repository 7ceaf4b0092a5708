package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.MacKey;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that no message of a Byzantine replica or client can stop a correct replica, make it use
 * space without bound, or make it execute something invalid.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class HostileInputTest {
  private static final Digest UNKNOWN_DIGEST = Digest.of(Bytes.EMPTY);

  private final ScriptedCluster script;
  private final Simulation sim;

  HostileInputTest(ProtocolKind protocol) {
    script = new ScriptedCluster(protocol, 1).startAllBut();
    sim = script.sim;
  }

  /**
   * Records the messages of writes, a read and a view change, and adds the kinds that such a run
   * does not send. Byzantine replica 1 and a client then send replicas 0 and 2 a total of 3,000 of
   * those messages, each with one random byte overwritten. The cluster must go on working.
   */
  @Test
  void noBytesFromAPeerOrAClientStopAReplica() {
    List<byte[]> fromReplicas = new ArrayList<>();
    List<byte[]> fromClients = new ArrayList<>();
    sim.network()
        .setFilter((from, to, bytes) -> !(to instanceof ReplicaId)
            || (from instanceof ReplicaId ? fromReplicas : fromClients).add(bytes));
    script.write(2 * ScriptedCluster.INTERVAL);
    script.complete(script.oracle.write(script.client, false, LinearizabilityOracle.LARGE_BYTES));
    sim.await(script.oracle.read(script.client, false));
    script.forceViewChange(1, 0);
    sim.network().setFilter(SimNetwork.Filter.ALL);
    Stream.of(
            new PeerMessage.WantState(1, script.status(0).stored().root(), List.of(Bytes.EMPTY)),
            new PeerMessage.StatePart(1, List.of(Bytes.EMPTY)),
            new PeerMessage.WantHistory(1, 3),
            new PeerMessage.AskToVouch(
                List.of(new EnvelopeId(script.client.id(), UNKNOWN_DIGEST)),
                List.of(Bytes.of(new byte[MacKey.MAC_BYTES]))),
            new PeerMessage.WantBatches(List.of(UNKNOWN_DIGEST)),
            new PeerMessage.HistoryPart(1, List.of(UNKNOWN_DIGEST)),
            new PeerMessage.Forward(script.batch().envelopes().get(0)))
        .forEach(message -> fromReplicas.add(message.encode()));
    fromClients.add(new ToReplica.AskReply(new SessionId(1, 1), 0, 1, true).encode());

    ScriptedIntruder peer = ScriptedIntruders.takeOver(script, 1);
    ScriptedSender client = script.newSender(script.client.id());
    Random random = new Random(1);
    for (int i = 0; i < 3_000; i++) {
      List<byte[]> samples = i % 3 == 0 ? fromClients : fromReplicas;
      byte[] bytes = samples.get(random.nextInt(samples.size())).clone();
      bytes[random.nextInt(random.nextBoolean() ? Math.min(8, bytes.length) : bytes.length)] =
          (byte) random.nextInt(random.nextBoolean() ? 16 : 256);
      (i % 3 == 0 ? client : peer).sendBytes(bytes, 2 * random.nextInt(2));
      sim.scheduler().runFor(1);
    }

    script.write(ScriptedCluster.WINDOW);
    sim.awaitAgreement();
    assertThat(sim.network().rejections()).hasSizeGreaterThan(1_000);
  }

  /**
   * A client sends 2,000 envelopes at once to replica 2 only. At most 200 may be forwarded in the
   * first 200 ms, and all must be executed in the end.
   */
  @Test
  @Tag("long")
  void aBackupForwardsAClientsFloodOnlyWithinItsByteBudget() {
    ScriptedSender flooder = script.newSender(SimKeys.WRITERS.get(1));
    IntStream.range(0, 2_000)
        .forEach(i ->
            flooder.sendBytes(new ToReplica.Submit(false, script.envelope("r" + i)).encode(), 2));
    sim.scheduler().runFor(200);

    assertThat(script.network.sent("2>0", PeerMessage.Forward.class)).hasSizeBetween(1, 200);
    sim.scheduler().runFor(5_000);
    script.finish();
    assertThat(script.oracle.commandsExecuted()).isEqualTo(2_001);
  }

  /**
   * So few backups are up that they can execute slots, but cannot make a checkpoint stable. The
   * Byzantine primary proposes ten windows of slots. The backups must neither execute nor log more
   * than one window.
   */
  @Test
  void backupsTooFewForAStableCheckpointFollowThePrimaryNoFurtherThanTheirWindow() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    int[] backups = ScriptedIntruders.fewestBackups(script);
    IntStream.of(script.allBut(backups)).forEach(index -> sim.replica(index).kill());

    IntStream.range(0, 10 * ScriptedCluster.WINDOW)
        .forEach(slot -> primary.propose(script.batch(), backups));
    script.runBriefly();

    assertThat(sim.executed(1)).isPositive().isLessThanOrEqualTo(ScriptedCluster.WINDOW);
    assertThat(sim.replica(1).disk().bytes()).isLessThan(1024L * ScriptedCluster.WINDOW);
  }

  /**
   * The Byzantine primary proposes a batch with a forged envelope for slot 1, and a valid batch for
   * slot 2. The backups must execute neither, and the view change that follows must succeed.
   */
  @Test
  void aBatchWithABadSignatureNeitherRunsNorBlocksTheNextView() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);

    primary.propose(script.forgedBatch(), script.allBut(0));
    script.runBriefly();
    primary.propose("a", script.allBut(0));
    script.forceViewChange(0, 1);

    assertThat(sim.network().rejections())
        .contains("replica 1 rejected replica 0: an envelope is badly signed");
    script.finish();
    assertThat(script.finalOrder()).isEmpty();
    assertThat(script.view(2)).isEqualTo(1);
  }

  /**
   * The Byzantine primary puts one envelope into two consecutive slots. Both slots are executed,
   * but the command takes effect only once.
   */
  @Test
  void anEnvelopeThatIsOrderedTwiceRunsOnce() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    Envelope envelope = script.envelope("a");

    primary.propose(ScriptedCluster.batch(script.now(), envelope), script.allBut(0));
    primary.propose(ScriptedCluster.batch(script.now() + 1, envelope), script.allBut(0));
    script.runBriefly();
    script.forceViewChange(0, 1);

    assertThat(sim.executed(1)).isEqualTo(2);
    script.finish();
    assertThat(script.oracle.commandsExecuted()).isEqualTo(2);
  }

  /**
   * The Byzantine primary proposes the same batch for slots 1 and 2, and keeps it from replica 2.
   * The next view's base then names one digest twice. Replica 2 must use the batch that it fetches
   * for both slots.
   */
  @Test
  void aBaseThatHoldsOneBatchTwiceIsFetchedAndInstalled() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    script.network.drop("*>2", PeerMessage.Offer.class);
    Batch batch = script.batch("a");
    for (int slot = 1; slot <= 2; slot++) {
      primary.propose(batch, script.allBut(0, 2));
      script.runBriefly();
    }
    script.forceViewChange(0, 1);

    script.finish();

    assertThat(script.view(2)).isEqualTo(1);
    assertThat(script.finalOrder()).isEqualTo("a");
  }

  @Test
  void aBackupThatThePrimaryLeavesOutGetsEverySlotFromAnotherBackup() {
    ScriptedIntruders.takeOver(script, 0).propose("a b", ScriptedIntruders.fewestBackups(script));

    assertThat(sim.executed(2)).isEqualTo(2);
  }

  /**
   * The Byzantine primary dates a batch 5 s further ahead than clocks may differ. The backups must
   * put the batch off for those 5 s.
   */
  @Test
  void aBatchFromTheFutureWaitsForItsTime() {
    ScriptedIntruders.takeOver(script, 0)
        .propose(script.batch(script.now() + Host.SKEW_MILLIS + 5_000), script.allBut(0));

    assertThat(script.millisOf(() -> sim.await("it has run", () -> sim.executed(1) == 1)))
        .isBetween(5_000L, 5_300L);
  }

  /**
   * Replica 2's clock is an hour behind, so every batch seems to it to come from the future. It
   * must accept a batch all the same once f+1 replicas have accepted it.
   */
  @Test
  void aBackupWithASlowClockFollowsOnceEnoughHaveAccepted() {
    sim.replica(2).forceTimeError(-3_600_000);

    script.write(1);
    script.runBriefly();

    assertThat(sim.executed(2)).isPositive();
  }
}
