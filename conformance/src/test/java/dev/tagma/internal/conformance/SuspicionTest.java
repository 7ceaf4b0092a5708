package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.Complaint;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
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
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * When a primary is replaced and when it is not, with the timers that users get. Times are
 * simulated.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class SuspicionTest {
  private final ProtocolKind protocol;

  private final Script s;

  SuspicionTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = Script.withTimers(protocol, 1).startAllBut();
  }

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
    Script five = Script.withTimers(protocol, 2).startAllBut();
    five.write(1);
    five.sim.replica(0).kill();
    five.sim.replica(1).kill();
    assertThat(millisToWrite(five)).isLessThan(2_000);
  }

  @Test
  void timeoutsDoubleWhileViewsFailAndShrinkWithProgress() {
    s.wires.dropAllBut("*>*", PeerMessage.Complained.class);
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
    Intruder liar = Intruders.takeOver(s, 0);
    s.isolate(2);
    SimClient.Pending call = proposeOnlyTo(liar, 1);
    s.wires
        .heal()
        .drop("1345>2")
        .drop("2>1345")
        .drop("c>1345", ToReplica.Submit.class, ToReplica.Ask.class);
    liar.complain(0, 2);
    s.sim.await("replica 2 has left", () -> s.view(2) == 1);
    assertThat(s.view(1)).isZero();

    s.wires.heal();

    s.complete(call);
  }

  @Test
  void aBackupThatThePrimaryLeftOutGetsTheSlotsWithNoViewChange() {
    Intruder liar = Intruders.takeOver(s, 0);
    s.wires.drop("1>*");
    liar.propose(s.batch(), Intruders.fewestBackups(s));
    SimClient.Pending call = proposeOnlyTo(liar, Intruders.fewestBackups(s));
    s.sim.scheduler().runFor(500);

    s.wires.heal();
    s.complete(call);

    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void executionThatWaitsForACheckpointDoesNotPutOffAComplaintBetweenViews() {
    Script lone = new Script(
        protocol, 1, 1, new Cadence(1, Cadence.MAX_BYTES), Environment.DEFAULT_TIMEOUT_MILLIS);
    int[] backups = Intruders.fewestBackups(lone);
    Intruders.takeOver(lone.start(backups), 0).propose("a b c", backups);
    assertThat(lone.sim.executed(1)).isEqualTo(2);

    lone.depose(2, 1);
    lone.sim.scheduler().runFor(3_000);

    assertThat(lone.wires.last("1>*", PeerMessage.Complained.class).complaints())
        .extracting(Complaint::view)
        .contains(3L);
  }

  @Test
  void oneReplicasComplaintsChangeNoView() {
    Intruder liar = Intruders.takeOver(s, 2);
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
    Intruder liar = Intruders.takeOver(s, 0);
    Actor clients = s.actor(SimKeys.WRITERS.get(1));
    Deque<Envelope> waiting = IntStream.range(0, 100)
        .mapToObj(i -> s.envelope("r" + i))
        .collect(Collectors.toCollection(ArrayDeque::new));
    waiting.forEach(
        envelope -> clients.sendBytes(new ToReplica.Submit(false, envelope).encode(), 1, 2));
    s.sim
        .scheduler()
        .every(
            1_800,
            () -> true,
            () -> liar.propose(Script.batch(s.now(), waiting.remove()), s.allBut(0)));
    s.sim.await("the view has changed", () -> s.view(1) == 1);
    s.settle();
    s.finish();

    assertThat(s.oracle.commandsExecuted()).isEqualTo(102);

    assertThat(waiting).hasSizeGreaterThan(97);
  }

  @Test
  void aPrimaryThatServesOthersAtFullSpeedAndStarvesOneClientIsReplaced() {
    Intruder liar = Intruders.takeOver(s, 0);
    s.sim.scheduler().every(30, () -> s.view(1) == 0, () -> liar.propose(s.batch(), s.allBut(0)));
    assertThat(millisToWrite(s)).isBetween(2_000L, 3_500L);
  }

  @Test
  void aPrimaryThatOrdersARequestOnlyBehindALimitIsReplaced() {
    Script other = Script.withTimers(protocol, 1);
    Service glutton = new Glutton();
    other.sim.replicas().forEach(replica -> replica.software().setService(() -> glutton));
    other.startAllBut(0);
    Intruder liar = Intruders.takeOver(other, 0);
    Envelope victim = other.envelope("victim");
    Actor client = other.actor(victim.header().client());
    for (int round = 0; round < 40 && other.view(1) == 0; round++) {
      client.sendBytes(new ToReplica.Submit(true, victim).encode(), other.allBut(0));
      other.sim.scheduler().runFor(1_000);
      List<Envelope> envelopes = List.of(other.envelope("first"), other.envelope("second"), victim);
      liar.propose(
          new Batch(other.now(), Bytes.of(new byte[Batch.SEED_BYTES]), envelopes), other.allBut(0));
      other.sim.scheduler().runFor(100);
    }
    assertThat(other.view(1)).isOne();
  }

  @Test
  void aPrimaryThatOrdersOthersNowAndThenAndStarvesOneClientIsReplaced() {
    Intruder liar = Intruders.takeOver(s, 0);
    s.sim.scheduler().every(600, () -> s.view(1) == 0, () -> liar.propose(s.batch(), s.allBut(0)));

    assertThat(millisToWrite(s)).isBetween(2_000L, 3_500L);
  }

  @Test
  void aPrimaryWhoseClockIsFarBehindIsReplaced() {
    s.sim.replica(0).forceTimeError(-3_600_000);
    while (s.sim.scheduler().millis() < 2 * Host.SKEW_MILLIS) {
      s.write(1);
      s.settle();
    }
    assertThat(s.view(1)).isEqualTo(1);
  }

  @Test
  void aPrimaryWhoseClockIsFarAheadIsReplacedAndItsTimeNeverAgreed() {
    s.sim.replica(0).forceTimeError(3_600_000);
    assertThat(millisToWrite(s)).isLessThan(3_000);
    s.finish();
    assertThat(s.wires.sent("12>c", ToClient.Reply.class))
        .noneMatch(reply -> reply.position().view() == 0 && reply.position().slot() > 2);
    assertThat(s.view(1)).isEqualTo(1);
  }

  @Test
  void overloadThatMakesRequestsWaitForManyTimeoutsChangesNoView() {
    s.sim.replicas().forEach(replica -> replica.setStallChance(0.1));
    long start = s.sim.scheduler().millis();

    // Every backup forwards what waits, so the primary's load is that of the clients times the
    // replicas.
    Stream.generate(
            () -> s.oracle.write(s.sim.newClient(SimKeys.WRITERS.get(1), 600_000), false, 10))
        .limit(300 / s.cluster().size())
        .toList()
        .forEach(s::complete);

    assertThat(s.sim.scheduler().millis() - start)
        .isGreaterThan(3L * Environment.DEFAULT_TIMEOUT_MILLIS);
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void aBackupRepeatsAForwardEverMoreRarely() {
    s.wires.drop("*>0", PeerMessage.Forward.class).forget();
    s.submit("a", 1);
    s.sim.scheduler().runFor(5_000);

    assertThat(s.wires.sent("1>0", PeerMessage.Forward.class)).hasSizeBetween(3, 5);
  }

  @Test
  void aBackupsOtherMessagesDoNotWaitBehindItsForwards() {
    Intruder backup = Intruders.takeOver(s, 2);
    s.sim.replica(0).setStallChance(0.1);
    for (int i = 0; i < 400; i++) {
      backup.sendBytes(new PeerMessage.Forward(s.envelope("r" + i)).encode(), 0);
    }
    backup.sendBytes(new PeerMessage.WantHistory(0, 1).encode(), 0);
    s.sim.scheduler().runFor(700);

    assertThat(s.wires.sent("0>2", PeerMessage.HistoryPart.class)).isNotEmpty();
  }

  private SimClient.Pending proposeOnlyTo(Intruder liar, int... backups) {
    SimClient.Pending call = s.oracle.write(s.client, false, 0);
    liar.propose(
        Script.batch(s.now(), s.wires.last("c>*", ToReplica.Submit.class).envelope()), backups);
    return call;
  }

  private static long millisToWrite(Script script) {
    return script.millisOf(() -> script.write(1));
  }

  /** Two of its commands use up what one client may read in a batch. */
  private static final class Glutton implements Service {
    private static final Bytes VALUE = Bytes.of(new byte[64 << 10]);

    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      tx.put(Bytes.EMPTY, VALUE);
      IntStream.range(0, 240).forEach(unused -> tx.get(Bytes.EMPTY));
      return Bytes.EMPTY;
    }

    @Override
    public Bytes query(Bytes query, State state) {
      return Bytes.EMPTY;
    }
  }
}
