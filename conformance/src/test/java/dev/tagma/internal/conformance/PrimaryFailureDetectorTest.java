package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.Complaint;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import dev.tagma.internal.sim.script.ScriptedSender;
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
 * Tests of when the backups replace the primary and when they must not, with the default timeout of
 * 2 s. All times are simulated. {@link FairShareTest} has the cases in which execution takes long.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class PrimaryFailureDetectorTest {
  private final ProtocolKind protocol;

  private final ScriptedCluster s;

  PrimaryFailureDetectorTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = ScriptedCluster.withTimers(protocol, 1).startAllBut();
  }

  @BeforeEach
  void openTheSession() {
    s.write(1);
    s.runBriefly();
  }

  /** A closed connection to the primary makes the timeout run eight times as fast. */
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

  /**
   * The timeout doubles only after a view that made no progress or was short. View 0 works for 10 s
   * before it is ended, so the paused primary of view 1 must be replaced within the usual time.
   */
  @Test
  void replacingAPrimaryThatHadLongWorkedLeavesTheTimeoutAsItWas() {
    s.sim.scheduler().runFor(10_000);
    s.forceViewChange(0, 0);
    s.sim.replica(1).pause(10_000);
    assertThat(millisToWrite(s)).isLessThan(3_000);
  }

  @Test
  void twoKilledPrimariesInARowAreReplacedWithinTwoSeconds() {
    ScriptedCluster larger = ScriptedCluster.withTimers(protocol, 2).startAllBut();
    larger.write(1);
    larger.sim.replica(0).kill();
    larger.sim.replica(1).kill();
    assertThat(millisToWrite(larger)).isLessThan(2_000);
  }

  /**
   * The network passes only complaints, so no view can begin. View 2 must last about 8 s, and view
   * 3 about 16 s. After the network heals and a view has worked for 70 s, the timeout must be back
   * at 2 s.
   */
  @Test
  void timeoutsDoubleWhileViewsFailAndShrinkWithProgress() {
    s.network.dropAllBut("*>*", PeerMessage.Complained.class);
    s.forceViewChange(0, 0);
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

  /**
   * The Byzantine primary proposes a write only to replica 1, while replica 2 is cut off from the
   * other backups. Replica 2 complains. The primary sends its own complaint only to replica 2,
   * which thus has f+1 and leaves view 0 alone. Replica 1 has no reason to complain. When the
   * network heals, replica 2 must pass both complaints on, so that the others follow and the write
   * completes.
   */
  @Test
  void aReplicaThatLeavesAViewOnAByzantineComplaintTakesTheOtherBackupsAlong() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 0);
    s.isolate(2);
    SimClient.SimCall call = proposeOnlyTo(byzantine, 1);
    s.network
        .heal()
        .drop("1345>2")
        .drop("2>1345")
        .drop("c>1345", ToReplica.Submit.class, ToReplica.AskReply.class);
    byzantine.complain(0, 2);
    s.sim.await("replica 2 has left view 0", () -> s.view(2) == 1);
    assertThat(s.view(1)).isZero();

    s.network.heal();

    s.complete(call);
  }

  /**
   * The Byzantine primary proposes two slots to as few backups as can execute them, and replica 1's
   * messages are lost for 500 ms. Replica 2 must then get both slots from its peers before any
   * replica complains.
   */
  @Test
  void aBackupThatThePrimaryLeftOutGetsTheSlotsWithNoViewChange() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 0);
    s.network.drop("1>*");
    byzantine.propose(s.batch(), ScriptedIntruders.fewestBackups(s));
    SimClient.SimCall call = proposeOnlyTo(byzantine, ScriptedIntruders.fewestBackups(s));
    s.sim.scheduler().runFor(500);

    s.network.heal();
    s.complete(call);

    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /**
   * Every slot is a checkpoint, and too few replicas are up to make one stable, so replica 1's
   * execution waits after two of three slots. Replica 1 is then moved to view 3, which cannot
   * begin. The slot that waits must not count as work in progress, which would slow its timer: it
   * must complain of view 3 within 3 s.
   */
  @Test
  void executionThatWaitsForACheckpointDoesNotPutOffAComplaintBetweenViews() {
    ScriptedCluster noQuorum = new ScriptedCluster(
        protocol,
        1,
        1,
        new CheckpointInterval(1, CheckpointInterval.MAX_BYTES),
        OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    int[] backups = ScriptedIntruders.fewestBackups(noQuorum);
    ScriptedIntruders.takeOver(noQuorum.start(backups), 0).propose("a b c", backups);
    assertThat(noQuorum.sim.executed(1)).isEqualTo(2);

    noQuorum.forceViewChange(2, 1);
    noQuorum.sim.scheduler().runFor(3_000);

    assertThat(noQuorum.network.last("1>*", PeerMessage.Complained.class).complaints())
        .extracting(Complaint::view)
        .contains(3L);
  }

  /**
   * Byzantine replica 2 complains of the current view, the next view, and a view far ahead. It is
   * only one replica, and a view change takes f+1.
   */
  @Test
  void oneReplicasComplaintsChangeNoView() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    List.of(0L, 1L, 1L << 60).forEach(view -> byzantine.complain(view, 0, 1));
    s.runBriefly();
    s.finish();
    assertThat(s.view(0)).isZero();
  }

  /**
   * A faulty client sends two envelopes only to backups, whose first forwards are lost. The second
   * envelope starts at operation 7, and so can never be executed. The backups must forward both
   * again, and stop waiting for each once it has been ordered.
   */
  @Test
  void aClientThatSendsOnlyToBackupsOrSkipsOperationNumbersChangesNoView() {
    s.network.drop("*>0", PeerMessage.Forward.class);
    ScriptedSender faultyClient = s.newSender(SimKeys.FAULTY_CLIENT);
    for (long first : new long[] {0, 7}) {
      Envelope.Header header =
          new Envelope.Header(SimKeys.FAULTY_CLIENT, new SessionId(1, 1), first, 0);
      faultyClient.sendBytes(
          new ToReplica.Submit(
                  false,
                  Envelope.sign(
                      header,
                      List.of(Operation.NOTHING),
                      s.sim.keys().keyring(SimKeys.FAULTY_CLIENT)))
              .encode(),
          1,
          2);
    }
    s.sim.scheduler().runFor(100);
    s.network.heal();

    s.sim.scheduler().runFor(60_000);

    assertThat(s.sim.executed(1)).isGreaterThan(2);
    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /**
   * The backups have forwarded 100 requests. The Byzantine primary orders one every 1.8 s, just
   * within the timeout. That must not restart the wait of the other requests, so the view changes
   * before the primary has ordered three.
   */
  @Test
  void aPrimaryThatOrdersOneRequestJustBeforeEachTimeoutIsReplaced() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 0);
    ScriptedSender clients = s.newSender(SimKeys.WRITERS.get(1));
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
            () -> byzantine.propose(ScriptedCluster.batch(s.now(), waiting.remove()), s.allBut(0)));
    s.sim.await("the view has changed", () -> s.view(1) == 1);
    s.runBriefly();
    s.finish();

    assertThat(s.oracle.commandsExecuted()).isEqualTo(102);

    assertThat(waiting).hasSizeGreaterThan(97);
  }

  /**
   * The Byzantine primary orders another client's request every 30 ms, and ignores the test
   * client's write. Progress for other clients must not put off the complaint.
   */
  @Test
  void aPrimaryThatServesOthersAtFullSpeedAndStarvesOneClientIsReplaced() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 0);
    s.sim
        .scheduler()
        .every(30, () -> s.view(1) == 0, () -> byzantine.propose(s.batch(), s.allBut(0)));
    assertThat(millisToWrite(s)).isBetween(2_000L, 3_500L);
  }

  /**
   * The Byzantine primary orders a forwarded request about once a second, but always behind two
   * commands that use up the same client's turn in that slot. So the request is ordered and never
   * executed. The backups must let it go on ageing, and complain.
   */
  @Test
  void aPrimaryThatOrdersARequestOnlyAfterItsClientsTurnIsUsedUpIsReplaced() {
    ScriptedCluster other = ScriptedCluster.withTimers(protocol, 1);
    Service heavyReader = new HeavyReadService();
    other.sim.replicas().forEach(replica -> replica.build().setService(() -> heavyReader));
    other.startAllBut(0);
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(other, 0);
    Envelope victim = other.envelope("victim");
    ScriptedSender client = other.newSender(victim.header().client());
    for (int round = 0; round < 40 && other.view(1) == 0; round++) {
      client.sendBytes(new ToReplica.Submit(true, victim).encode(), other.allBut(0));
      other.sim.scheduler().runFor(1_000);
      List<Envelope> envelopes = List.of(other.envelope("first"), other.envelope("second"), victim);
      byzantine.propose(
          new Batch(other.now(), Bytes.of(new byte[Batch.SEED_BYTES]), envelopes), other.allBut(0));
      other.sim.scheduler().runFor(100);
    }
    assertThat(other.view(1)).isOne();
  }

  /**
   * The Byzantine primary orders another client's request every 600 ms, and ignores the test
   * client's write. The occasional slots must not put off the complaint.
   */
  @Test
  void aPrimaryThatOrdersOthersNowAndThenAndStarvesOneClientIsReplaced() {
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 0);
    s.sim
        .scheduler()
        .every(600, () -> s.view(1) == 0, () -> byzantine.propose(s.batch(), s.allBut(0)));

    assertThat(millisToWrite(s)).isBetween(2_000L, 3_500L);
  }

  @Test
  void aPrimaryWhoseClockIsFarBehindIsReplaced() {
    s.sim.replica(0).forceTimeError(-3_600_000);
    while (s.sim.scheduler().millis() < 2 * Host.SKEW_MILLIS) {
      s.write(1);
      s.runBriefly();
    }
    assertThat(s.view(1)).isEqualTo(1);
  }

  /**
   * The primary's clock is an hour ahead. The backups put its batches off, so they reply for none
   * of those slots, and complain when the write has waited for the timeout.
   */
  @Test
  void aPrimaryWhoseClockIsFarAheadIsReplacedAndItsTimeNeverAgreed() {
    s.sim.replica(0).forceTimeError(3_600_000);
    assertThat(millisToWrite(s)).isLessThan(3_000);
    s.finish();
    assertThat(s.network.sent("12>c", ToClient.Reply.class))
        .noneMatch(reply -> reply.position().view() == 0 && reply.position().slot() > 2);
    assertThat(s.view(1)).isEqualTo(1);
  }

  /**
   * All replicas' stages stall often, and many clients write at once, so that the last write waits
   * for over three timeouts. The primary is correct and serves the requests in order, so no view
   * may change.
   */
  @Test
  void overloadThatMakesRequestsWaitForManyTimeoutsChangesNoView() {
    s.sim.replicas().forEach(replica -> replica.setStallChance(0.1));
    long start = s.sim.scheduler().millis();

    // Every backup forwards each waiting request, so the primary's load is the number of clients
    // times the number of replicas. Dividing by n keeps that load equal for all protocols.
    Stream.generate(
            () -> s.oracle.write(s.sim.newClient(SimKeys.WRITERS.get(1), 600_000), false, 10))
        .limit(360 / s.cluster().size())
        .toList()
        .forEach(s::complete);

    assertThat(s.sim.scheduler().millis() - start)
        .isGreaterThan(3L * OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void aBackupRepeatsAForwardEverMoreRarely() {
    s.network.drop("*>0", PeerMessage.Forward.class).clearRecorded();
    s.submit("a", 1);
    s.sim.scheduler().runFor(5_000);

    assertThat(s.network.sent("1>0", PeerMessage.Forward.class)).hasSizeBetween(3, 5);
  }

  /**
   * A backup sends a slow primary 400 forwarded requests, and then asks for a part of the history.
   * The answer must come before the primary has worked off the forwards.
   */
  @Test
  void aBackupsOtherMessagesDoNotWaitBehindItsForwards() {
    ScriptedIntruder backup = ScriptedIntruders.takeOver(s, 2);
    s.sim.replica(0).setStallChance(0.1);
    for (int i = 0; i < 400; i++) {
      backup.sendBytes(new PeerMessage.Forward(s.envelope("r" + i)).encode(), 0);
    }
    backup.sendBytes(new PeerMessage.WantHistory(0, 1).encode(), 0);
    s.sim.scheduler().runFor(700);

    assertThat(s.network.sent("0>2", PeerMessage.HistoryPart.class)).isNotEmpty();
  }

  /** Starts a write, and has the Byzantine primary propose it to the given backups only. */
  private SimClient.SimCall proposeOnlyTo(ScriptedIntruder byzantine, int... backups) {
    SimClient.SimCall call = s.oracle.write(s.client, false, 0);
    byzantine.propose(
        ScriptedCluster.batch(
            s.now(), s.network.last("c>*", ToReplica.Submit.class).envelope()),
        backups);
    return call;
  }

  private static long millisToWrite(ScriptedCluster script) {
    return script.millisOf(() -> script.write(1));
  }

  /**
   * A service whose commands each read 15 MiB. Two of them use up the 24 MiB of work that make a
   * client's turn in a slot.
   */
  private static final class HeavyReadService implements Service {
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
