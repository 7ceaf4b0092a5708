package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimNetwork;
import dev.tagma.internal.sim.SimReplica;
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

/** Replica 2 has missed far more than its peers' logs hold. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class StateTransferTest {
  private final ProtocolKind protocol;

  private static final ReplicaId R1 = new ReplicaId(1);

  StateTransferTest(ProtocolKind protocol) {
    this.protocol = protocol;
  }

  private Script behind(long seed) {
    Script script =
        new Script(protocol, 1, seed, new Cadence(Script.INTERVAL, 2_000)).startAllBut();
    script.write(Script.WINDOW);
    script.sim.replica(2).kill();
    script.write(8 * Script.WINDOW);
    return script;
  }

  @Test
  void itFetchesTheStateInAnIdleClusterAndThenCarriesTheService() {
    Script script = behind(1);

    script.start(2).sim.awaitAgreement();
    script.sim.replica(1).kill();
    script.write(2 * Script.WINDOW);

    assertThat(script.sim.network().stateParts()).isPositive();
  }

  @Test
  void itFetchesFromTheOnePeerLeftWhileClientsWait() {
    Script script = behind(1);
    script.sim.replica(1).kill();

    script.start(2).write(2 * Script.WINDOW);

    script.sim.awaitAgreement();
  }

  @Test
  void itCatchesUpWhileTheLoadGoesOnOverASlowNetwork() {
    Script script = behind(1);
    script.sim.network().setWeather(new SimNetwork.Weather(20_000, 0, 0, 0));
    script.start(2);

    for (int i = 0;
        i < 500 && script.sim.executed(2) < script.sim.executed(0) - Script.WINDOW;
        i++) {
      script.write(1);
    }

    assertThat(script.sim.executed(2))
        .isGreaterThanOrEqualTo(script.sim.executed(0) - Script.WINDOW);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aPeerThatAnswersWithLiesOrNotAtAllOnlyDelaysIt(boolean answers) {
    Script script = behind(1);
    Intruder liar = Intruders.takeOver(script, 1);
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
                  () -> liar.sendBytes(
                      new PeerMessage.StatePart(want.id(), want.keys()).encode(), 2));
        }
      }
      return true;
    });

    script.start(2).sim.awaitAgreement();

    assertThat(asked).hasPositiveValue();
  }

  @Test
  void aSilentPeerDoesNotKeepItFromFinishingUnderLoad() {
    Script script = new Script(protocol, 1, 1, new Cadence(1, 2_000)).startAllBut(2);
    script.write(8 * Script.WINDOW);
    script.wires.drop("0>2", PeerMessage.StatePart.class);
    script
        .start(2)
        .sim
        .await("it is fetching", () -> script.status(2).fetching() || script.sim.executed(2) > 0);

    for (long end = script.now() + 3_000;
        script.now() < end;
        script.sim.scheduler().runFor(10)) {
      script.write(1);
    }

    assertThat(script.status(2).fetching()).isFalse();
    assertThat(script.sim.network().stateParts()).isPositive();
  }

  /** While it waited, it would log the proof of every checkpoint, and could drop none. */
  @Test
  void itDoesNotWaitForSlotsThatNoLogCanHoldAnyMore() {
    Script script = new Script(protocol, 1).startAllBut(2);
    script.write(13 * Script.WINDOW);

    long millis = script.millisOf(
        () -> script.start(2).sim.await("it has a state", () -> script.sim.executed(2) > 0));

    assertThat(millis).isLessThan(1_000);
  }

  @Test
  void itsLogDoesNotGrowWithTheCheckpointsThatPassDuringALongTransfer() {
    Script script = Script.withInterval(protocol, 1).startAllBut(2);
    SimReplica laggard = script.sim.replica(2);
    script.write(4 * Script.WINDOW);
    script.start(2);
    laggard.pauseStage("checkpoint", 8_000);
    script.sim.await("it is fetching", () -> script.status(2).fetching());

    long largest = 0;
    for (int i = 0; i < 600; i++) {
      script.write(1);
      script.sim.scheduler().runFor(5);
      largest = Math.max(largest, laggard.disk().bytes());
    }

    assertThat(script.status(2).fetching()).isTrue();
    assertThat(largest).isLessThan(100_000);
    script.sim.replica(1).kill();
    script.finish();
  }

  @Test
  void aTransferThatEndsFarBehindIsFollowedByAnotherAndRunsNoSlot() {
    Script script = Script.withInterval(protocol, 1).startAllBut(2);
    script.write(4 * Script.WINDOW);
    script.settle();
    script.wires.forget();
    script.start(2);
    script.sim.await(
        "it has asked",
        () -> !script.wires.sent("2>*", PeerMessage.WantState.class).isEmpty());
    script.sim.replica(2).pauseStage("checkpoint", 3_000);
    script.sim.scheduler().runFor(20);
    // It misses so many slots that its history skips them, and then logs two more.
    script.isolate(2);
    script.write(8 * Script.WINDOW);
    script.settle();
    script.wires.heal();
    script.settle();
    script.write(2);

    script.sim.awaitAgreement();
    assertThat(script.status(2).differedAt()).isZero();
    script.sim.replica(1).kill();
    script.finish();
  }

  @Test
  void aPeerThatDripsOldSlotsDoesNotKeepItFromFetchingTheState() {
    Script script = new Script(protocol, 1).startAllBut(2);
    script.write(8 * Script.WINDOW);
    List<Batch> all = script.wires.sent("0>1", PeerMessage.Offer.class).stream()
        .map(PeerMessage.Offer::batch)
        .toList();
    long stable = script.status(1).stored().slot();
    Intruder liar = Intruders.takeOver(script, 0);
    script.start(2);
    Deque<Batch> left = new ArrayDeque<>(all);
    script.sim.scheduler().every(500, () -> !left.isEmpty(), () -> {
      List<Digest> digests = all.stream()
          .map(Batch::digest)
          .limit(script.status(1).stored().slot())
          .toList();
      liar.sendBytes(new PeerMessage.HistoryPart(0, digests).encode(), 2);
      liar.offer(left.remove(), 2);
    });

    script.sim.await("it has the checkpoint", () -> script.sim.executed(2) >= stable);

    assertThat(left.size()).isBetween(all.size() - 30, all.size() - 15);
  }

  @Test
  void replayingTheLogAgainAndAgainDoesNotGrowIt() {
    Script script = Script.withInterval(protocol, 1).startAllBut();
    script.write(12);
    script.settle();
    long before = script.sim.replica(2).disk().bytes();

    for (int i = 0; i < 20; i++) {
      script.sim.replica(2).loseState();
      script.start(2).settle();
    }

    assertThat(script.sim.replica(2).disk().bytes()).isLessThanOrEqualTo(before);
  }

  @Test
  @Tag("long")
  void aPowerCutAtAnyStepOfTheTransferOnlyDelaysIt() {
    for (int step = 0; step < 40; step++) {
      Script script = behind(step);
      SimReplica laggard = script.sim.replica(2);
      laggard.failAfter(step, () -> {
        laggard.cutPower();
        script.sim.scheduler().after(1_000, laggard::start);
      });

      script.start(2).settle();
      script.sim.heal();
      script.sim.replica(1).kill();
      script.write(Script.INTERVAL);

      script.sim.awaitAgreement();
    }
  }

  @Test
  void damageThatShowsWhileItRunsIsRepaired() {
    Script script = behind(1);
    // Each time strikes an eighth of the entries.
    IntStream.range(0, 4).forEach(time -> script.sim.replica(1).damageState());

    script.start(2).write(2 * Script.WINDOW);
    script.sim.awaitAgreement();

    assertThat(script.sim.replica(1).repairs()).isEqualTo(1);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aReplicaWhoseStateWasDeletedFetchesItAgain(int index) {
    Script script = behind(1);

    script.sim.replica(index).loseState();
    script.start(index).write(Script.WINDOW);

    script.sim.awaitAgreement();
    assertThat(script.sim.network().stateParts()).isPositive();
  }
}
