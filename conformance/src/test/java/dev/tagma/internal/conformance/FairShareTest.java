package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.CostlyService;
import dev.tagma.internal.sim.CostlyService.Cost;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What one client's work, or a primary that holds requests back, can do to the others' calls. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class FairShareTest {
  private static final int TIMEOUT_MILLIS = 1000 * ClientFolder.DEFAULT_TIMEOUT_SECONDS;

  private final Script s;
  private final List<Long> agreedTimes = new ArrayList<>();
  private long sessions;
  private double backupsSlowness = 1;

  FairShareTest(ProtocolKind protocol) {
    s = new Script(protocol, 1, 1, Cadence.DEFAULT, Environment.DEFAULT_TIMEOUT_MILLIS);
    for (SimReplica replica : s.sim.replicas()) {
      replica
          .software()
          .setService(() -> new CostlyService(
              s.oracle.service(true),
              s.sim.scheduler(),
              replica.id(),
              replica.id().index() == 0 ? 1 : backupsSlowness,
              agreedTimes::add));
    }
  }

  /** A primary that is to be taken over must not have proposed anything. */
  private Intruder takeOverThePrimary() {
    s.startAllBut(0);
    return Intruders.takeOver(s, 0);
  }

  private void start() {
    s.startAllBut().write(1);
    s.settle();
  }

  @Test
  void besideAThousandHeavyEnvelopesAWriteWaitsForFewAndTheirClientCanBeRevoked() {
    start();
    flood(1_000, 0);

    for (int i = 0; i < 50; i++) {
      assertThat(s.millisOf(() -> s.write(1))).isLessThan(1_000);
      s.sim.scheduler().runFor(130);
    }
    Admin admin = new Admin(s);
    assertThat(s.millisOf(() -> admin.enact(admin.prepare(admin.plan().revoke(SimKeys.ROGUE)))))
        .isLessThan(3_000);
  }

  @Test
  void aClientWhoseOwnFloodDelaysWhatItTellsTheBackupsChangesNoView() {
    start();
    flood(300, 0);
    flood(20, s.allBut(0));
    flood(20, 1);

    s.sim.scheduler().runFor(120_000);

    assertThat(s.sim.executed(1)).isGreaterThan(300);
    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void norDoesOneThatSendsThePrimaryLongRequestsAndTheBackupsShortOnes() {
    start();
    Actor reader = s.actor(SimKeys.ROGUE);
    s.sim.scheduler().every(100, () -> true, () -> {
      Envelope.Header header =
          new Envelope.Header(SimKeys.ROGUE, new SessionId(1, ++sessions), 0, 0);
      List<Operation> queries = Collections.nCopies(55, Cost.of(2, false).toQuery());
      reader.sendBytes(
          new ToReplica.Submit(false, Envelope.sign(header, queries, s.sim.keyring(SimKeys.ROGUE)))
              .encode(),
          0);
    });
    s.sim.scheduler().runFor(5_000);
    for (int i = 0; i < 200; i++) {
      reader.sendBytes(new ToReplica.Submit(true, heavy(0)).encode(), s.allBut(0));
    }

    s.sim.scheduler().runFor(20_000);

    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void aClientThatHasHadLongTurnsForMinutesIsNotKeptWaitingByADeadPrimary() {
    start();
    SimClient busy = s.sim.newClient(SimKeys.ROGUE, 600_000);
    for (int i = 0; i < 300; i++) {
      busy.call(Operation.NOTHING, outcome -> {});
      s.complete(busy.call(Cost.of(200, false).toQuery(), outcome -> {}));
    }
    s.sim.scheduler().runFor(2_000);
    s.sim.replica(0).pause(600_000);

    assertThat(s.millisOf(() -> s.complete(busy.call(Operation.NOTHING, outcome -> {}))))
        .isLessThan(TIMEOUT_MILLIS / 2);
  }

  @Test
  void aClientThatKeepsWritingHasHalfTheTimeBesideOneWithLongTurns() {
    start();
    flood(100, 0);
    s.sim.scheduler().runFor(2_000);

    assertThat(s.millisOf(() -> s.write(300))).isLessThan(6_000);
  }

  @Test
  void aFastPrimaryLetsNoBacklogGrowAtSlowerBackups() {
    backupsSlowness = 1.6;
    start();
    flood(300, 0);
    s.sim.scheduler().runFor(60_000);

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(2_000);
  }

  @Test
  void slowOneRoundReadsDelayNoWrite() {
    start();
    Actor reader = s.actor(SimKeys.ROGUE);
    for (int round = 0; round < 20; round++) {
      reader.sendBytes(
          new ToReplica.Read(round, List.of(Cost.of(3_000, false).toQuery().payload())).encode(),
          s.allBut());
    }
    s.sim.scheduler().runFor(100);

    assertThat(s.millisOf(() -> s.write(10))).isLessThan(200);
  }

  @Test
  void aLongOneRoundReadThatSharedItsCoreIsFollowedByAPause() {
    start();
    Actor reader = s.actor(SimKeys.ROGUE);
    for (int round = 0; round < 2; round++) {
      reader.sendBytes(
          new ToReplica.Read(round, List.of(Cost.of(400, false).toQuery().payload())).encode(), 1);
    }

    assertThat(s.millisOf(() -> s.sim.await(
            "both are answered",
            () -> s.wires.sent("1>c", ToClient.Answers.class).size() == 2)))
        .isBetween(1_200L, 1_800L);
  }

  @Test
  void aPrimaryThatOrdersEmptyBatchesAndEachRequestLateIsReplaced() {
    Intruder liar = takeOverThePrimary();
    s.sim
        .scheduler()
        .every(40, () -> s.view(1) == 0, () -> liar.propose(batch(s.now()), s.allBut(0)));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(3_500);
  }

  @Test
  void soIsOneThatKeepsExecutionBusyWithOthersAndStarvesOneClient() {
    Intruder liar = takeOverThePrimary();
    s.sim
        .scheduler()
        .every(
            195, () -> s.view(1) == 0, () -> liar.propose(batch(s.now(), heavy(200)), s.allBut(0)));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(TIMEOUT_MILLIS / 2);
  }

  @Test
  void butNotOneThatIsWorkingOffOneRoundOfLargeEnvelopes() {
    Intruder primary = takeOverThePrimary();
    s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(1_500);

    for (ClientId other : List.of(
        SimKeys.ROGUE,
        SimKeys.READER,
        SimKeys.ADMIN,
        SimKeys.ROGUE,
        SimKeys.READER,
        SimKeys.ADMIN)) {
      primary.propose(batch(s.now(), large(other)), s.allBut(0));
      s.sim.scheduler().runFor(500);
    }

    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void oneThatOrdersAnotherClientsLargeEnvelopesWithoutEndIs() {
    Intruder liar = takeOverThePrimary();
    s.sim
        .scheduler()
        .every(
            500,
            () -> s.view(1) == 0,
            () -> liar.propose(batch(s.now(), large(SimKeys.ROGUE)), s.allBut(0)));

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(TIMEOUT_MILLIS / 2);
  }

  @Test
  void soIsOneThatServesAnotherClientsWholeBacklogFirst() {
    Intruder liar = takeOverThePrimary();
    Deque<Envelope> backlog = new ArrayDeque<>();
    for (int i = 0; i < 500; i++) {
      backlog.add(heavy(40));
      s.actor(SimKeys.ROGUE)
          .sendBytes(new ToReplica.Submit(true, backlog.getLast()).encode(), s.allBut(0));
    }
    s.sim
        .scheduler()
        .every(
            75,
            () -> s.view(1) == 0 && !backlog.isEmpty(),
            () -> liar.propose(batch(s.now(), backlog.remove()), s.allBut(0)));
    s.sim.scheduler().runFor(2_000);
    assertThat(s.view(1)).isZero();

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(TIMEOUT_MILLIS / 2);
  }

  @Test
  void soIsOneThatDelaysASessionByOrderingItsEnvelopesOutOfTurn() {
    orderOutOfTurn(false);
  }

  @Test
  void alsoInReverse() {
    orderOutOfTurn(true);
  }

  private void orderOutOfTurn(boolean inReverse) {
    Intruder liar = takeOverThePrimary();
    Actor client = s.actor(SimKeys.ROGUE);
    Deque<Envelope> waiting = new ArrayDeque<>();
    for (int first = 0; first <= 16; first++) {
      Envelope.Header header =
          new Envelope.Header(SimKeys.ROGUE, new SessionId(1, 1), first, first);
      waiting.add(Envelope.sign(header, List.of(Operation.NOTHING), s.sim.keyring(SimKeys.ROGUE)));
      client.sendBytes(new ToReplica.Submit(true, waiting.getLast()).encode(), s.allBut(0));
    }
    liar.propose(batch(s.now(), waiting.remove()), s.allBut(0));

    s.sim.scheduler().every(1_700, () -> s.view(1) == 0 && !waiting.isEmpty(), () -> {
      Envelope next = waiting.remove();
      List<Envelope> early = new ArrayList<>(waiting);
      if (inReverse) {
        Collections.reverse(early);
      }
      liar.propose(
          batch(s.now(), Stream.concat(early.stream(), Stream.of(next)).toArray(Envelope[]::new)),
          s.allBut(0));
      if (inReverse && early.size() > 1) {
        s.sim
            .scheduler()
            .after(
                100_000,
                () -> liar.propose(
                    batch(s.now(), early.subList(0, early.size() - 1).toArray(Envelope[]::new)),
                    s.allBut(0)));
      }
    });

    assertThat(s.millisOf(() -> s.sim.await("the view has changed", () -> s.view(1) == 1)))
        .isLessThan(TIMEOUT_MILLIS / 2);
  }

  @Test
  void oneStaleBatchAfterAPauseReplacesThePrimaryBeforeACommandRunsAtThatTime() {
    Intruder liar = takeOverThePrimary();
    s.sim.scheduler().runFor(300_000);
    agreedTimes.clear();
    long calledAt = s.now();

    SimClient.Pending call = s.oracle.write(s.client, false, 0);
    liar.propose(batch(0, s.wires.last("c>*", ToReplica.Submit.class).envelope()), s.allBut(0));
    s.sim.scheduler().runFor(100);

    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isNotEmpty();
    s.complete(call);
    assertThat(agreedTimes).isNotEmpty().allMatch(time -> time >= calledAt);
  }

  @Test
  void aBackupThatWasPausedDoesNotBlameThePrimaryForOldBatches() {
    start();
    s.sim.scheduler().runFor(20_000);
    s.sim.replica(1).pause(30_000);
    s.write(3);

    s.sim.scheduler().runFor(40_000);

    s.finish();
    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /** Sends envelopes that each take 300 ms, spaced so that each could get a slot of its own. */
  private void flood(int envelopes, int... replicas) {
    Actor reader = s.actor(SimKeys.ROGUE);
    for (int i = 0; i < envelopes; i++) {
      reader.sendBytes(new ToReplica.Submit(false, heavy(300)).encode(), replicas);
      s.sim.scheduler().runFor(2);
    }
  }

  private Envelope heavy(long millis) {
    Envelope.Header header = new Envelope.Header(SimKeys.ROGUE, new SessionId(1, ++sessions), 0, 0);
    return Envelope.sign(
        header, List.of(Cost.of(millis, true).toQuery()), s.sim.keyring(SimKeys.ROGUE));
  }

  /** Returns one that is out of turn, so that no service sees it. */
  private Envelope large(ClientId client) {
    Envelope.Header header = new Envelope.Header(client, new SessionId(1, ++sessions), 1, 0);
    Operation query = new Operation(Operation.Kind.QUERY, Bytes.of(new byte[1 << 20]));
    return Envelope.sign(header, List.of(query), s.sim.keyring(client));
  }

  private static Batch batch(long time, Envelope... envelopes) {
    return new Batch(time, Bytes.of(new byte[Batch.SEED_BYTES]), List.of(envelopes));
  }
}
