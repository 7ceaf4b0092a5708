package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import dev.tagma.internal.sim.script.ScriptedSender;
import dev.tagma.internal.sim.workload.CostlyService;
import dev.tagma.internal.sim.workload.CostlyService.Cost;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that no client can build up a long backlog for other clients, and that no primary can keep
 * a request waiting. The backups must replace a primary that starves a client, and must not blame a
 * correct primary that is only overloaded.
 *
 * <p>The service's calls take simulated time. A <em>heavy</em> envelope takes long to execute, and
 * a <em>large</em> envelope takes long to transfer.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class FairShareTest {
  private static final int CALL_TIMEOUT_MILLIS = 1000 * ClientFolder.DEFAULT_TIMEOUT_SECONDS;

  private final ScriptedCluster s;
  /** The agreed time of each command that any replica has executed. */
  private final List<Long> agreedTimes = new ArrayList<>();

  private long lastSessionNumber;
  /**
   * How many times as long the service's calls take on the backups as on the primary. It must be
   * set before the replicas start.
   */
  private double backupsSlowness = 1;

  FairShareTest(ProtocolKind protocol) {
    s = new ScriptedCluster(
        protocol, 1, 1, CheckpointInterval.DEFAULT, OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    for (SimReplica replica : s.sim.replicas()) {
      replica
          .build()
          .setService(() -> new CostlyService(
              s.oracle.service(true),
              s.sim.scheduler(),
              replica.id(),
              replica.id().index() == 0 ? 1 : backupsSlowness,
              agreedTimes::add));
    }
  }

  /**
   * Starts the backups, and takes over replica 0 before it has ever run. The intruder numbers its
   * proposals from the first slot, so the real primary must not have proposed anything.
   */
  private ScriptedIntruder takeOverThePrimary() {
    s.startAllBut(0);
    return ScriptedIntruders.takeOver(s, 0);
  }

  private void start() {
    s.startAllBut().write(1);
    s.runBriefly();
  }

  /**
   * A faulty client sends the primary 1,000 envelopes of 300 ms, which is five minutes of work.
   * Each write of another client must still take under 1 s, and an admin must be able to revoke the
   * faulty client within 3 s.
   */
  @Test
  void aClientsBacklogOfHeavyEnvelopesHardlyDelaysOtherWritesOrItsOwnRevocation() {
    start();
    flood(1_000, 0);

    for (int i = 0; i < 50; i++) {
      assertThat(s.millisOf(() -> s.write(1))).isLessThan(1_000);
      s.sim.scheduler().runFor(130);
    }
    ScriptedAdmin admin = new ScriptedAdmin(s);
    assertThat(s.millisOf(() -> admin.submitAndAwaitEpoch(
            admin.prepare(admin.plan().revokeClient(SimKeys.FAULTY_CLIENT)))))
        .isLessThan(3_000);
  }

  /**
   * A faulty client sends the primary 90 s of work, and then sends further envelopes only to the
   * backups. The backups forward those, which wait at the primary beside the client's own backlog.
   * No backup may complain.
   */
  @Test
  @Tag("long")
  void aClientWhoseOwnFloodDelaysItsForwardedRequestsChangesNoView() {
    start();
    flood(300, 0);
    flood(20, s.allBut(0));
    flood(20, 1);

    s.sim.scheduler().runFor(120_000);

    assertThat(s.sim.executed(1)).isGreaterThan(300);
    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /**
   * A faulty client keeps sending the primary envelopes of 110 ms, and sends the backups 200
   * envelopes that take no time. The forwarded envelopes share the client's turns with the long
   * ones, and so are served slowly. The backups must put that down to the client, and not complain.
   */
  @Test
  void aClientThatSendsThePrimaryLongRequestsAndTheBackupsShortOnesChangesNoView() {
    start();
    ScriptedSender faultyClient = s.newSender(SimKeys.FAULTY_CLIENT);
    s.sim.scheduler().every(100, () -> true, () -> {
      Envelope.Header header =
          new Envelope.Header(SimKeys.FAULTY_CLIENT, new SessionId(1, ++lastSessionNumber), 0, 0);
      List<Operation> queries = Collections.nCopies(55, Cost.of(2, false).toQuery());
      faultyClient.sendBytes(
          new ToReplica.Submit(
                  false, Envelope.sign(header, queries, s.sim.keyring(SimKeys.FAULTY_CLIENT)))
              .encode(),
          0);
    });
    s.sim.scheduler().runFor(5_000);
    for (int i = 0; i < 200; i++) {
      faultyClient.sendBytes(new ToReplica.Submit(true, heavyEnvelope(0)).encode(), s.allBut(0));
    }

    s.sim.scheduler().runFor(20_000);

    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /**
   * A client has 300 turns of 200 ms, and then the primary stops responding. After a long turn the
   * backups allow for a pause of that client. If those allowances added up, the backups would not
   * complain in time.
   */
  @Test
  void aClientThatHasHadLongTurnsForMinutesIsNotKeptWaitingByADeadPrimary() {
    start();
    SimClient busy = s.sim.newClient(SimKeys.FAULTY_CLIENT, 600_000);
    for (int i = 0; i < 300; i++) {
      busy.call(Operation.NOTHING, outcome -> {});
      s.complete(busy.call(Cost.of(200, false).toQuery(), outcome -> {}));
    }
    s.sim.scheduler().runFor(2_000);
    s.sim.replica(0).pause(600_000);

    assertThat(s.millisOf(() -> s.complete(busy.call(Operation.NOTHING, outcome -> {}))))
        .isLessThan(CALL_TIMEOUT_MILLIS / 2);
  }

  /**
   * A faulty client has 30 s of heavy envelopes waiting. It has to pause after each long turn for
   * as long as the turn took, and another client completes 300 writes in those pauses.
   */
  @Test
  void aClientThatKeepsWritingHasHalfTheTimeBesideOneWithLongTurns() {
    start();
    flood(100, 0);
    s.sim.scheduler().runFor(2_000);

    assertThat(s.millisOf(() -> s.write(300))).isLessThan(6_000);
  }

  /**
   * The backups execute 1.6 times as slowly as the primary, while a faulty client floods it for a
   * minute. The primary must hold back its proposals when the backups lag, or a write would wait
   * for their whole backlog.
   */
  @Test
  void aFastPrimaryLetsNoBacklogGrowAtSlowerBackups() {
    backupsSlowness = 1.6;
    start();
    flood(300, 0);
    s.sim.scheduler().runFor(60_000);

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(2_000);
  }

  /**
   * A faulty client sends every replica 20 one-round reads of 3 s each. Those run on a stage of
   * their own, and so must not hold up execution.
   */
  @Test
  void slowOneRoundReadsDelayNoWrite() {
    start();
    ScriptedSender faultyClient = s.newSender(SimKeys.FAULTY_CLIENT);
    for (int round = 0; round < 20; round++) {
      faultyClient.sendBytes(
          new ToReplica.Read(round, List.of(Cost.of(3_000, false).toQuery().payload())).encode(),
          s.allBut());
    }
    s.sim.scheduler().runFor(100);

    assertThat(s.millisOf(() -> s.write(10))).isLessThan(200);
  }

  /**
   * A client sends replica 1 two one-round reads of 400 ms each. The replica makes the client pause
   * between them, so that the two take well over 800 ms.
   */
  @Test
  void aLongOneRoundReadThatSharedItsCoreIsFollowedByAPause() {
    start();
    ScriptedSender faultyClient = s.newSender(SimKeys.FAULTY_CLIENT);
    for (int round = 0; round < 2; round++) {
      faultyClient.sendBytes(
          new ToReplica.Read(round, List.of(Cost.of(400, false).toQuery().payload())).encode(), 1);
    }

    assertThat(s.millisOf(() -> s.sim.await(
            "both are answered",
            () -> s.network.sent("1>c", ToClient.ReadAnswers.class).size() == 2)))
        .isBetween(1_200L, 1_800L);
  }

  /**
   * The Byzantine primary proposes an empty batch every 40 ms, and ignores the client's write.
   * Those slots must not count as progress that excuses the wait.
   */
  @Test
  void aPrimaryThatOrdersOnlyEmptyBatchesIsReplaced() {
    ScriptedIntruder byzantine = takeOverThePrimary();
    s.sim
        .scheduler()
        .every(40, () -> s.view(1) == 0, () -> byzantine.propose(batch(s.now()), s.allBut(0)));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(3_500);
  }

  /**
   * The Byzantine primary proposes an empty batch every 40 ms, and orders each of the client's
   * writes twice as late as the one before, from 300 ms to 9.6 s. Neither the empty batches nor the
   * writes that it has ordered may excuse a longer wait than about 4 s: up to 2 s until the client
   * resends to the backups, and then their timeout of 2 s.
   */
  @Test
  void aPrimaryThatOrdersEmptyBatchesAndEachRequestLateIsReplaced() {
    ScriptedIntruder byzantine = takeOverThePrimary();
    s.sim
        .scheduler()
        .every(40, () -> s.view(1) == 0, () -> byzantine.propose(batch(s.now()), s.allBut(0)));
    SimClient.SimCall opening = s.client.call(Operation.NOTHING, outcome -> {});
    // The client's first envelope only opens its session, and the second carries the call.
    for (int envelope = 0; envelope < 2; envelope++) {
      orderLastEnvelopeAfter(0, byzantine);
      s.sim.scheduler().runFor(500);
    }
    s.complete(opening);

    for (long lateMillis = 300; lateMillis <= 9_600; lateMillis *= 2) {
      SimClient.SimCall write = s.oracle.write(s.client, false, 0);
      orderLastEnvelopeAfter(lateMillis, byzantine);

      assertThat(s.millisOf(() -> s.complete(write))).isLessThan(4_500);
      if (lateMillis < OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS) {
        assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
      }
    }
    s.runBriefly();
    assertThat(s.view(1)).isOne();
  }

  /** Has the primary order the envelope that the client sent last, unless it is replaced first. */
  private void orderLastEnvelopeAfter(long millis, ScriptedIntruder primary) {
    Envelope envelope = s.network.last("c>*", ToReplica.Submit.class).envelope();
    s.sim.scheduler().after(millis * 1000, () -> {
      if (s.view(1) == 0) {
        primary.propose(batch(s.now(), envelope), s.allBut(0));
      }
    });
  }

  /**
   * The Byzantine primary proposes 200 ms of a faulty client's work every 195 ms, so the backups
   * never stop executing. It ignores the correct client's write. Busy execution may excuse that
   * wait for only a few rounds of turns.
   */
  @Test
  void aPrimaryThatKeepsExecutionBusyWithOthersAndStarvesOneClientIsReplaced() {
    ScriptedIntruder byzantine = takeOverThePrimary();
    s.sim
        .scheduler()
        .every(
            195,
            () -> s.view(1) == 0,
            () -> byzantine.propose(batch(s.now(), heavyEnvelope(200)), s.allBut(0)));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(CALL_TIMEOUT_MILLIS / 2);
  }

  /**
   * A write waits for 4.5 s. In the last 3 s the primary orders envelopes of 1 MiB from three other
   * clients in turn, one every 500 ms. A correct primary may need that long to receive and spread
   * them, so no backup may complain.
   */
  @Test
  @Tag("long")
  void aPrimaryThatIsWorkingOffOneRoundOfLargeEnvelopesIsNotReplaced() {
    ScriptedIntruder primary = takeOverThePrimary();
    s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(1_500);

    for (ClientId other : List.of(
        SimKeys.FAULTY_CLIENT,
        SimKeys.READER,
        SimKeys.ADMIN,
        SimKeys.FAULTY_CLIENT,
        SimKeys.READER,
        SimKeys.ADMIN)) {
      primary.propose(batch(s.now(), largeEnvelope(other)), s.allBut(0));
      s.sim.scheduler().runFor(500);
    }

    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /**
   * The Byzantine primary orders an envelope of 1 MiB from one faulty client every 500 ms, and
   * ignores the correct client's write. The time to transfer other clients' envelopes may excuse
   * that wait for only two rounds of turns.
   */
  @Test
  @Tag("long")
  void aPrimaryThatOrdersAnotherClientsLargeEnvelopesWithoutEndIsReplaced() {
    ScriptedIntruder byzantine = takeOverThePrimary();
    s.sim
        .scheduler()
        .every(
            500,
            () -> s.view(1) == 0,
            () -> byzantine.propose(
                batch(s.now(), largeEnvelope(SimKeys.FAULTY_CLIENT)), s.allBut(0)));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(CALL_TIMEOUT_MILLIS / 2);
  }

  /**
   * A faulty client has the backups forward 500 envelopes of 40 ms. The Byzantine primary orders
   * them in sequence, one every 75 ms, which by itself is no reason to complain. A correct client's
   * write comes later, and must get its turn without waiting for all 500.
   */
  @Test
  void aPrimaryThatServesAnotherClientsWholeBacklogFirstIsReplaced() {
    ScriptedIntruder byzantine = takeOverThePrimary();
    Deque<Envelope> backlog = new ArrayDeque<>();
    for (int i = 0; i < 500; i++) {
      backlog.add(heavyEnvelope(40));
      s.newSender(SimKeys.FAULTY_CLIENT)
          .sendBytes(new ToReplica.Submit(true, backlog.getLast()).encode(), s.allBut(0));
    }
    s.sim
        .scheduler()
        .every(
            75,
            () -> s.view(1) == 0 && !backlog.isEmpty(),
            () -> byzantine.propose(batch(s.now(), backlog.remove()), s.allBut(0)));
    s.sim.scheduler().runFor(2_000);
    assertThat(s.view(1)).isZero();

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(CALL_TIMEOUT_MILLIS / 2);
  }

  @Test
  void aPrimaryThatDelaysASessionByOrderingItsEnvelopesTooEarlyIsReplaced() {
    assertPrimaryIsReplacedForOrderingTooEarly(false);
  }

  @Test
  void aPrimaryThatOrdersASessionsEnvelopesTooEarlyAndInReverseIsReplaced() {
    assertPrimaryIsReplacedForOrderingTooEarly(true);
  }

  /**
   * Has the backups forward 17 consecutive envelopes of one session. Every 1.7 s, just within the
   * timeout, the Byzantine primary proposes all that are left, with the session's next envelope at
   * the end of the batch. Only that one is executed, since the others come before their
   * predecessors. An envelope that is ordered too early must keep its age at the backups, or they
   * would never complain.
   *
   * @param inReverse whether the early envelopes are ordered from the last to the first, and 100 ms
   *     later once more, without the one that has become the session's next
   */
  private void assertPrimaryIsReplacedForOrderingTooEarly(boolean inReverse) {
    ScriptedIntruder byzantine = takeOverThePrimary();
    ScriptedSender client = s.newSender(SimKeys.FAULTY_CLIENT);
    Deque<Envelope> waiting = new ArrayDeque<>();
    for (int first = 0; first <= 16; first++) {
      Envelope.Header header =
          new Envelope.Header(SimKeys.FAULTY_CLIENT, new SessionId(1, 1), first, first);
      waiting.add(
          Envelope.sign(header, List.of(Operation.NOTHING), s.sim.keyring(SimKeys.FAULTY_CLIENT)));
      client.sendBytes(new ToReplica.Submit(true, waiting.getLast()).encode(), s.allBut(0));
    }
    byzantine.propose(batch(s.now(), waiting.remove()), s.allBut(0));

    s.sim.scheduler().every(1_700, () -> s.view(1) == 0 && !waiting.isEmpty(), () -> {
      Envelope next = waiting.remove();
      List<Envelope> early = new ArrayList<>(waiting);
      if (inReverse) {
        Collections.reverse(early);
      }
      byzantine.propose(
          batch(s.now(), Stream.concat(early.stream(), Stream.of(next)).toArray(Envelope[]::new)),
          s.allBut(0));
      if (inReverse && early.size() > 1) {
        s.sim
            .scheduler()
            .after(
                100_000,
                () -> byzantine.propose(
                    batch(s.now(), early.subList(0, early.size() - 1).toArray(Envelope[]::new)),
                    s.allBut(0)));
      }
    });

    assertThat(s.millisOf(() -> s.sim.await("the view has changed", () -> s.view(1) == 1)))
        .isLessThan(CALL_TIMEOUT_MILLIS / 2);
  }

  /**
   * After five idle minutes, the Byzantine primary orders the client's first envelope in a batch
   * whose time is long past. That envelope only opens the session. The backups must complain of
   * this single batch at once, so that the write itself is executed at the right time.
   */
  @Test
  void oneStaleBatchAfterAPauseReplacesThePrimaryBeforeACommandRunsAtThatTime() {
    ScriptedIntruder byzantine = takeOverThePrimary();
    s.sim.scheduler().runFor(300_000);
    agreedTimes.clear();
    long calledAt = s.now();

    SimClient.SimCall call = s.oracle.write(s.client, false, 0);
    byzantine.propose(
        batch(0, s.network.last("c>*", ToReplica.Submit.class).envelope()), s.allBut(0));
    s.sim.scheduler().runFor(100);

    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isNotEmpty();
    s.complete(call);
    assertThat(agreedTimes).isNotEmpty().allMatch(time -> time >= calledAt);
  }

  /**
   * Replica 1 is paused for 30 s, and then finds batches that are 30 s old. Its own pause explains
   * their age.
   */
  @Test
  void aBackupThatWasPausedDoesNotBlameThePrimaryForOldBatches() {
    start();
    s.sim.scheduler().runFor(20_000);
    s.sim.replica(1).pause(30_000);
    s.write(3);

    s.sim.scheduler().runFor(40_000);

    s.finish();
    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /**
   * Has the faulty client send envelopes that each take 300 ms to execute. They are sent 2 ms
   * apart, so that each could get a slot of its own.
   */
  private void flood(int envelopes, int... replicas) {
    ScriptedSender faultyClient = s.newSender(SimKeys.FAULTY_CLIENT);
    for (int i = 0; i < envelopes; i++) {
      faultyClient.sendBytes(new ToReplica.Submit(false, heavyEnvelope(300)).encode(), replicas);
      s.sim.scheduler().runFor(2);
    }
  }

  /**
   * Returns the first envelope of a new session of the faulty client. Its query takes
   * {@code millis} to execute, and counts as work in the client's turn.
   */
  private Envelope heavyEnvelope(long millis) {
    Envelope.Header header =
        new Envelope.Header(SimKeys.FAULTY_CLIENT, new SessionId(1, ++lastSessionNumber), 0, 0);
    return Envelope.sign(
        header, List.of(Cost.of(millis, true).toQuery()), s.sim.keyring(SimKeys.FAULTY_CLIENT));
  }

  /**
   * Returns an envelope of 1 MiB. It starts at operation 1 of a session that was never opened, so
   * it is ordered but never reaches the service.
   */
  private Envelope largeEnvelope(ClientId client) {
    Envelope.Header header =
        new Envelope.Header(client, new SessionId(1, ++lastSessionNumber), 1, 0);
    Operation query = new Operation(Operation.Kind.QUERY, Bytes.of(new byte[1 << 20]));
    return Envelope.sign(header, List.of(query), s.sim.keyring(client));
  }

  private static Batch batch(long time, Envelope... envelopes) {
    return new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelopes));
  }
}
