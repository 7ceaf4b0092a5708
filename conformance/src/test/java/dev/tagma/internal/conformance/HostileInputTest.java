package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.Oracle;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimNetwork;
import dev.tagma.internal.sim.Simulation;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What peers and clients send may be anything, and must neither stop nor bloat a replica. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class HostileInputTest {
  private static final Digest WRONG = Digest.of(Bytes.EMPTY);

  private final Script script;
  private final Simulation sim;

  HostileInputTest(ProtocolKind protocol) {
    script = new Script(protocol, 1).startAllBut();
    sim = script.sim;
  }

  @Test
  void noBytesFromAPeerOrAClientStopAReplica() {
    List<byte[]> fromReplicas = new ArrayList<>();
    List<byte[]> fromClients = new ArrayList<>();
    sim.network()
        .setFilter((from, to, bytes) -> !(to instanceof ReplicaId)
            || (from instanceof ReplicaId ? fromReplicas : fromClients).add(bytes));
    script.write(2 * Script.INTERVAL);
    script.complete(script.oracle.write(script.client, false, Oracle.LARGE_BYTES));
    sim.await(script.oracle.read(script.client, false));
    script.depose(1, 0);
    sim.network().setFilter(SimNetwork.Filter.ALL);
    Stream.of(
            new PeerMessage.WantState(1, script.status(0).stored().root(), List.of(Bytes.EMPTY)),
            new PeerMessage.StatePart(1, List.of(Bytes.EMPTY)),
            new PeerMessage.WantHistory(1, 3),
            new PeerMessage.WantBatches(List.of(WRONG)),
            new PeerMessage.HistoryPart(1, List.of(WRONG)),
            new PeerMessage.Forward(script.batch().envelopes().get(0)))
        .forEach(message -> fromReplicas.add(message.encode()));
    fromClients.add(new ToReplica.Ask(new SessionId(1, 1), 0, 1, true).encode());

    Intruder peer = Intruders.takeOver(script, 1);
    Actor client = script.actor(script.client.id());
    Random random = new Random(1);
    for (int i = 0; i < 3_000; i++) {
      List<byte[]> samples = i % 3 == 0 ? fromClients : fromReplicas;
      byte[] bytes = samples.get(random.nextInt(samples.size())).clone();
      bytes[random.nextInt(random.nextBoolean() ? Math.min(8, bytes.length) : bytes.length)] =
          (byte) random.nextInt(random.nextBoolean() ? 16 : 256);
      (i % 3 == 0 ? client : peer).sendBytes(bytes, 2 * random.nextInt(2));
      sim.scheduler().runFor(1);
    }

    script.write(Script.WINDOW);
    sim.awaitAgreement();
    assertThat(sim.network().rejections()).hasSizeGreaterThan(1_000);
  }

  @Test
  @Tag("long")
  void aClientThatFloodsABackupIsForwardedForOnlyWithinItsBudget() {
    Actor flooder = script.actor(SimKeys.WRITERS.get(1));
    IntStream.range(0, 2_000)
        .forEach(i ->
            flooder.sendBytes(new ToReplica.Submit(false, script.envelope("r" + i)).encode(), 2));
    sim.scheduler().runFor(200);

    assertThat(script.wires.sent("2>0", PeerMessage.Forward.class)).hasSizeBetween(1, 200);
    sim.scheduler().runFor(5_000);
    script.finish();
    assertThat(script.oracle.commandsExecuted()).isEqualTo(2_001);
  }

  @Test
  void tooFewBackupsForACheckpointFollowEndlessOrdersNoFurtherThanTheirWindow() {
    Intruder primary = Intruders.takeOver(script, 0);
    int[] backups = Intruders.fewestBackups(script);
    IntStream.of(script.allBut(backups)).forEach(index -> sim.replica(index).kill());

    IntStream.range(0, 10 * Script.WINDOW)
        .forEach(slot -> primary.propose(script.batch(), backups));
    script.settle();

    assertThat(sim.executed(1)).isPositive().isLessThanOrEqualTo(Script.WINDOW);
    assertThat(sim.replica(1).disk().bytes()).isLessThan(1024L * Script.WINDOW);
  }

  @Test
  void aBatchWithABadSignatureNeitherRunsNorBlocksTheNextView() {
    Intruder primary = Intruders.takeOver(script, 0);

    primary.propose(script.forgedBatch(), script.allBut(0));
    script.settle();
    primary.propose("a", script.allBut(0));
    script.depose(0, 1);

    assertThat(sim.network().rejections())
        .contains("replica 1 rejected replica 0: an envelope is badly signed");
    script.finish();
    assertThat(script.order()).isEmpty();
    assertThat(script.view(2)).isEqualTo(1);
  }

  @Test
  void anEnvelopeThatIsOrderedTwiceRunsOnce() {
    Intruder primary = Intruders.takeOver(script, 0);
    Envelope envelope = script.envelope("a");

    primary.propose(Script.batch(script.now(), envelope), script.allBut(0));
    primary.propose(Script.batch(script.now() + 1, envelope), script.allBut(0));
    script.settle();
    script.depose(0, 1);

    assertThat(sim.executed(1)).isEqualTo(2);
    script.finish();
    assertThat(script.oracle.commandsExecuted()).isEqualTo(2);
  }

  @Test
  void aBaseThatHoldsOneBatchTwiceIsFetchedAndInstalled() {
    Intruder primary = Intruders.takeOver(script, 0);
    script.wires.drop("*>2", PeerMessage.Offer.class);
    Batch batch = script.batch("a");
    for (int slot = 1; slot <= 2; slot++) {
      primary.propose(batch, script.allBut(0, 2));
      script.settle();
    }
    script.depose(0, 1);

    script.finish();

    assertThat(script.view(2)).isEqualTo(1);
    assertThat(script.order()).isEqualTo("a");
  }

  @Test
  void aBackupThatThePrimaryStarvesGetsEverythingFromAnother() {
    Intruders.takeOver(script, 0).propose("a b", Intruders.fewestBackups(script));

    assertThat(sim.executed(2)).isEqualTo(2);
  }

  @Test
  void aBatchFromTheFutureWaitsForItsTime() {
    Intruders.takeOver(script, 0)
        .propose(script.batch(script.now() + Host.SKEW_MILLIS + 5_000), script.allBut(0));

    assertThat(script.millisOf(() -> sim.await("it has run", () -> sim.executed(1) == 1)))
        .isBetween(5_000L, 5_300L);
  }

  @Test
  void aBackupWithASlowClockFollowsOnceEnoughHaveAccepted() {
    sim.replica(2).forceTimeError(-3_600_000);

    script.write(1);
    script.settle();

    assertThat(sim.executed(2)).isPositive();
  }
}
