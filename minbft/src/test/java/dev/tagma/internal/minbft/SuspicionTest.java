package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.Complaint;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * When a primary is replaced and when it is not, with the timers that users get. Times are
 * simulated.
 */
class SuspicionTest {
  private final Script s = Script.withTimers(1).start(0, 1, 2);

  @BeforeEach
  void openTheSession() {
    s.write(1);
    s.settle();
  }

  @Test
  void aKilledPrimaryIsReplacedWithinASecond() {
    s.sim.replica(0).kill();
    assertThat(millisToWrite(s)).isLessThan(1_000);
  }

  @Test
  void aPausedPrimaryIsReplacedWithinThreeSecondsAndComesBackAsABackup() {
    s.sim.replica(0).pause(10_000);
    assertThat(millisToWrite(s)).isBetween(2_000L, 3_000L);
    s.finish();
    assertThat(s.view(0)).isEqualTo(1);
  }

  @Test
  void replacingAPrimaryThatHadLongWorkedLeavesTheTimeoutAsItWas() {
    s.sim.scheduler().runFor(10_000);
    s.depose(0, 0);
    s.sim.replica(1).pause(10_000);
    assertThat(millisToWrite(s)).isLessThan(3_000);
  }

  @Test
  void twoKilledPrimariesInARowArePassedWithinTwoSeconds() {
    Script five = Script.withTimers(2).start(0, 1, 2, 3, 4);
    five.write(1);
    five.sim.replica(0).kill();
    five.sim.replica(1).kill();
    assertThat(millisToWrite(five)).isLessThan(2_000);
  }

  @Test
  void timeoutsDoubleWhileViewsFailAndShrinkWithProgress() {
    s.wires.drop("*>*", Confirm.class);
    s.depose(0, 0);
    List<Long> entered = new ArrayList<>();
    for (int view = 2; view <= 4; view++) {
      long next = view;
      s.sim.await("the view has changed", () -> s.view(0) == next);
      entered.add(s.sim.scheduler().millis());
    }
    assertThat(entered.get(1) - entered.get(0)).isBetween(7_800L, 8_500L);
    assertThat(entered.get(2) - entered.get(1)).isBetween(15_800L, 16_500L);

    s.finish();
    s.sim.scheduler().runFor(70_000);
    s.sim.replica(1).pause(10_000);
    assertThat(millisToWrite(s)).isLessThan(3_000);
  }

  @Test
  void aReplicaThatLeavesOnAFaultyOnesComplaintTakesTheContentOneAlong() {
    Faulty liar = s.takeOver(0);
    s.wires.drop("1>2").drop("2>1");
    SimClient.Pending call = proposeToReplicaOneOnly(liar);
    liar.complain(0, 2);
    s.sim.await("replica 2 has left", () -> s.view(2) == 1);
    assertThat(s.view(1)).isZero();

    s.wires.heal();

    s.complete(call);
  }

  @Test
  void aBackupThatLacksAPrepareAndACommitGetsThemWithNoViewChange() {
    Faulty liar = s.takeOver(0);
    s.wires.drop("1>2");
    liar.propose(s.batch(), 1);
    SimClient.Pending call = proposeToReplicaOneOnly(liar);
    s.sim.scheduler().runFor(500);

    s.wires.heal();

    s.complete(call);
    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void whatARestartedBackupTakesFromAFaultyStreamTheOtherTakesToo() {
    s.write(Script.INTERVAL - 2);
    s.settle();
    Faulty liar = s.takeOver(0);
    s.sim.replica(1).kill();
    s.start(1);

    // A pause at votes that do not rise would hold only replica 2, which remembers the slot before
    // the mark.
    liar.send(liar.certify(new Commit(new Position(0, 1, liar.tip.history()))), 1);

    s.complete(proposeToReplicaOneOnly(liar));
  }

  @Test
  void executionThatWaitsForACheckpointDoesNotPutOffAComplaintBetweenViews() {
    Script lone = new Script(
            1, 1, new Cadence(1, Cadence.MAX_BYTES), Environment.DEFAULT_TIMEOUT_MILLIS)
        .start(1);
    lone.takeOver(0).propose("a b c", 1);
    assertThat(lone.order()).isEqualTo("a b");

    lone.depose(2, 1);
    lone.sim.scheduler().runFor(3_000);

    assertThat(lone.wires.last("1>*", PeerMessage.Complained.class).complaints())
        .extracting(Complaint::view)
        .contains(3L);
  }

  @Test
  void oneReplicasComplaintsChangeNoView() {
    Faulty liar = s.takeOver(2);
    List.of(0L, 1L, 1L << 60).forEach(view -> liar.complain(view, 0, 1));
    s.settle();
    s.finish();
    assertThat(s.view(0)).isZero();
  }

  @Test
  void aClientThatTellsOnlyTheBackupsOrSkipsItsTurnChangesNoView() {
    s.wires.drop("*>0", PeerMessage.Forward.class);
    Actor rogue = s.actor(SimKeys.ROGUE);
    for (long first : new long[] {0, 7}) {
      Envelope.Header header = new Envelope.Header(SimKeys.ROGUE, new SessionId(1, 1), first, 0);
      rogue.sendBytes(
          new ToReplica.Submit(
                  false,
                  Envelope.sign(
                      header, List.of(Operation.NOTHING), s.sim.keys().keyring(SimKeys.ROGUE)))
              .encode(),
          1,
          2);
    }
    s.sim.scheduler().runFor(100);
    s.wires.heal();

    s.sim.scheduler().runFor(60_000);

    assertThat(s.sim.executed(1)).isGreaterThan(2);
    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void aPrimaryThatOrdersOneRequestJustBeforeEachTimeoutIsReplaced() {
    Faulty liar = s.takeOver(0);
    Actor clients = s.actor(SimKeys.WRITERS.get(1));
    Deque<Envelope> waiting = IntStream.range(0, 100)
        .mapToObj(i -> s.envelope("r" + i))
        .collect(Collectors.toCollection(ArrayDeque::new));
    waiting.forEach(
        envelope -> clients.sendBytes(new ToReplica.Submit(false, envelope).encode(), 1, 2));
    s.sim
        .scheduler()
        .every(
            1_800, () -> true, () -> liar.propose(Script.batch(s.now(), waiting.remove()), 1, 2));

    s.sim.await("all have run", () -> s.oracle.commandsExecuted() == 101);

    assertThat(waiting).hasSizeGreaterThan(97);
  }

  @Test
  void aPrimaryThatServesOthersAtFullSpeedAndStarvesOneClientIsReplaced() {
    Faulty liar = s.takeOver(0);
    s.sim.scheduler().every(30, () -> s.view(1) == 0, () -> liar.propose(s.batch(), 1, 2));
    assertThat(millisToWrite(s)).isBetween(20_000L, 35_000L);
  }

  @Test
  void aPrimaryWhoseClockIsFarBehindIsReplaced() {
    s.sim.replica(0).setSkew(-3_600_000);
    while (s.sim.scheduler().millis() < 2 * Host.SKEW_MILLIS) {
      s.write(1);
      s.settle();
    }
    assertThat(s.view(1)).isEqualTo(1);
  }

  @Test
  void aPrimaryWhoseClockIsFarAheadIsReplacedAndItsTimeNeverAgreed() {
    s.sim.replica(0).setSkew(3_600_000);
    assertThat(millisToWrite(s)).isLessThan(3_000);
    s.finish();
    assertThat(s.wires.sent("12>*", Vote.class))
        .noneMatch(vote -> vote.view() == 0 && vote.slot() > 2);
    assertThat(s.view(1)).isEqualTo(1);
  }

  @Test
  void aPrimaryThatVotesOnceForAFarSlotAndThenBehavesIsReplaced() {
    Faulty liar = s.takeOver(0);
    liar.send(liar.certify(new Commit(new Position(0, 1L << 60, liar.tip.history()))), 1, 2);
    s.sim.scheduler().every(10, () -> true, () -> liar.propose(s.batch(), 1, 2));
    assertThat(millisToWrite(s)).isLessThan(3_000);
    assertThat(s.sim.replica(1).disk().bytes()).isLessThan(1024L * Script.WINDOW);
  }

  @Test
  void overloadThatMakesRequestsWaitForManyTimeoutsChangesNoView() {
    s.sim.replicas().forEach(replica -> replica.setStallChance(0.1));
    long start = s.sim.scheduler().millis();

    Stream.generate(
            () -> s.oracle.write(s.sim.newClient(SimKeys.WRITERS.get(1), 600_000), false, 10))
        .limit(100)
        .toList()
        .forEach(s::complete);

    assertThat(s.sim.scheduler().millis() - start)
        .isGreaterThan(3L * Environment.DEFAULT_TIMEOUT_MILLIS);
    assertThat(s.sim.highestView()).isZero();
  }

  private SimClient.Pending proposeToReplicaOneOnly(Faulty liar) {
    SimClient.Pending call = s.oracle.write(s.client, false, 0);
    liar.propose(
        Script.batch(s.now(), s.wires.last("c>*", ToReplica.Submit.class).envelope()), 1);
    return call;
  }

  private static long millisToWrite(Script script) {
    long start = script.sim.scheduler().millis();
    script.write(1);
    return script.sim.scheduler().millis() - start;
  }
}
