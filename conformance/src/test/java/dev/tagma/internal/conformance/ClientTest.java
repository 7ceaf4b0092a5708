package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.SimNetwork;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of the client's logic against the real replica code in a simulated cluster: which replies
 * complete a call, when the client resends, and what a failed call reports.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class ClientTest {
  private final ProtocolKind protocol;

  private static final ReplicaId R0 = new ReplicaId(0);

  private final ScriptedCluster script;
  private final Simulation sim;
  private final LinearizabilityOracle oracle;

  ClientTest(ProtocolKind protocol) {
    this.protocol = protocol;
    script = new ScriptedCluster(protocol, 1, 1, CheckpointInterval.DEFAULT).startAllBut();
    sim = script.sim;
    oracle = script.oracle;
  }

  /**
   * Under Zyzzyva5 a one-round read needs only 4f+1 of the 5f+1 answers, so one replica that is
   * down does not force the query to be ordered.
   */
  @Test
  void aQueryOrdersNothingUnlessItAsksForTheTimeOrAReplicaIsDown() {
    script.write(1);
    long before = executedSlots();

    read(false);
    assertThat(executedSlots()).isEqualTo(before);

    read(true);
    assertThat(executedSlots()).isEqualTo(before + 1);

    sim.replica(2).kill();
    read(false);
    assertThat(executedSlots()).isEqualTo(before + (protocol == ProtocolKind.ZYZZYVA5 ? 1 : 2));
  }

  /**
   * Replica 2 misses a write, and answers a one-round read from its old state. Byzantine replica 0
   * repeats that answer, which makes f+1 equal ones. The oracle fails the test if the read returns
   * the old state.
   */
  @Test
  void equalStaleAnswersOfAByzantineAndALaggingReplicaDoNotCompleteARead() {
    AtomicReference<ToClient.ReadAnswers> stale = new AtomicReference<>();
    script.isolate(2);
    script.write(1);
    // The filter drops the answers of all replicas that have the write, and passes replica 2's
    // stale answer to the client a second time as replica 0's.
    sim.network().setFilter((from, to, bytes) -> {
      if (to.equals(script.client.id())
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.ReadAnswers answer) {
        if (from.equals(new ReplicaId(2)) && stale.compareAndSet(null, answer)) {
          sim.scheduler().after(0, () -> script.client.inject(R0, bytes));
        }
        return from.equals(new ReplicaId(2));
      }
      return !(from instanceof ReplicaId && to.equals(new ReplicaId(2)));
    });

    read(false);

    assertThat(stale).doesNotHaveNullValue();
  }

  /**
   * Every replica answers each one-round read, but no two answers are equal. The pauses between
   * one-round reads must double from 100 ms, so that 10 s have room for only 7 of them. Once the
   * answers agree again, queries must stop being ordered.
   */
  @Test
  void oneRoundReadsWhoseAnswersDifferAreTriedEverMoreRarely() {
    script.write(1);
    Set<Long> rounds = new HashSet<>();
    AtomicBoolean differ = new AtomicBoolean(true);
    sim.network().setFilter((from, to, bytes) -> {
      if (differ.get()
          && to.equals(script.client.id())
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.ReadAnswers real) {
        rounds.add(real.round());
        EncodedResults results =
            EncodedResults.whole(Bytes.of(Result.failed(from.toString()).encode()));
        byte[] forged =
            new ToClient.ReadAnswers(real.epoch(), real.round(), real.position(), results).encode();
        sim.scheduler().after(0, () -> script.client.inject((ReplicaId) from, forged));
        return false;
      }
      return true;
    });

    for (long end = sim.scheduler().millis() + 10_000; sim.scheduler().millis() < end; ) {
      read(false);
      sim.scheduler().runFor(100);
    }
    assertThat(rounds).hasSize(7);

    differ.set(false);
    sim.scheduler().runFor(5_000);
    long before = executedSlots();
    read(false);
    assertThat(executedSlots()).isEqualTo(before);
  }

  /**
   * The primary gets none of the client's requests directly, so each write waits until the client
   * resends it to the backups. Every such write raises the client's estimate of the round trip. The
   * wait before the first resend must still stay at about 2 s.
   */
  @Test
  void aPrimaryThatOrdersOnlyWhatIsForwardedCannotSlowAClientWithoutEnd() {
    script.network.drop("c>0", ToReplica.Submit.class);
    script.write(15);
    assertThat(script.millisOf(() -> script.write(1))).isLessThan(2_500);
  }

  /**
   * After a view change, the old primary ignores the client's requests. It copies each reply of
   * another replica, as a final reply of view 0, and gets it to the client first. The client must
   * still learn the new view, or every write would go to the old primary and wait for a resend.
   */
  @Test
  void aDeposedPrimaryThatRepliesFirstDoesNotKeepAClientInItsView() {
    script.write(1);
    script.forceViewChange(0, script.allBut());
    sim.network().setFilter((from, to, bytes) -> {
      if (to.equals(script.client.id())
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.Reply real) {
        Position stale = new Position(0, real.position().slot(), real.position().history());
        byte[] forged = new ToClient.Reply(
                0, stale, CommitLevel.FINAL, real.session(), real.first(), real.results())
            .encode();
        sim.scheduler().after(0, () -> script.client.inject(R0, forged));
        return !from.equals(R0);
      }
      return !(from.equals(script.client.id()) && to.equals(R0));
    });
    script.write(10);
    assertThat(script.millisOf(() -> script.write(1))).isLessThan(200);
  }

  /**
   * For each real reply, Byzantine replica 0 sends the client a false final reply twice, ahead of
   * the others. The two copies must not count as f+1 replies.
   */
  @Test
  void oneReplicaRepeatingAFalseReplyCompletesNothing() {
    script.write(1);
    sim.network().setFilter((from, to, bytes) -> {
      if (to.equals(script.client.id())
          && Decoder.decode(bytes, ToClient::read) instanceof ToClient.Reply real) {
        byte[] forged = new ToClient.Reply(
                0,
                real.position(),
                CommitLevel.FINAL,
                real.session(),
                real.first(),
                EncodedResults.whole(Bytes.of(Result.failed("lie").encode())))
            .encode();
        sim.scheduler()
            .after(
                0, () -> List.of(forged, forged).forEach(copy -> script.client.inject(R0, copy)));
        return !from.equals(R0);
      }
      return true;
    });

    script.write(3);
  }

  /**
   * First all replicas but one are connected and silent, so a write is sent and its outcome is
   * unknown. Then those replicas are down, so the next write is never sent and is reported as not
   * executed.
   */
  @Test
  void withoutAQuorumACallFailsByItsDeadlineAndNamesTheSilentReplicas() {
    SimClient shortTimeoutClient = sim.newClient(SimKeys.WRITERS.get(1), 1_000);
    sim.await(oracle.write(shortTimeoutClient, false, 0));
    sim.network().setFilter((from, to, bytes) -> !(from instanceof ReplicaId) || from.equals(R0));
    long start = sim.scheduler().millis();

    CallOutcome sent = sim.await(oracle.write(shortTimeoutClient, false, 0));

    assertThat(sim.scheduler().millis() - start).isBetween(900L, 1_000L);
    assertThat(sent)
        .isInstanceOfSatisfying(
            CallOutcome.Unknown.class,
            unknown -> assertThat(unknown.silent()).contains(new ReplicaId(1), new ReplicaId(2)));

    IntStream.of(script.allBut(0)).forEach(index -> sim.replica(index).kill());
    assertThat(sim.await(oracle.write(shortTimeoutClient, false, 0)))
        .isInstanceOfSatisfying(CallOutcome.NotExecuted.class, unsent -> {
          assertThat(unsent.silent())
              .isEqualTo(script.cluster().replicas().stream().skip(1).toList());
          assertThat(unsent.reason()).contains("replica 1 at sim:2 (it is down)");
        });

    sim.heal();
    sim.await(oracle.write(shortTimeoutClient, false, 0));
    script.runBriefly();
    assertThat(oracle.commandsExecuted())
        .as("the write that was sent is executed, and the write that was not sent is not")
        .isEqualTo(3);
  }

  @Test
  void theClientLearnsTheRoundTripOfASlowLinkAndThenResendsNothing() {
    sim.network().setConditions(new SimNetwork.Conditions(400_000, 0, 0, 0));
    script.write(20);
    AtomicInteger submits = new AtomicInteger();
    sim.network().setFilter((from, to, bytes) -> {
      submits.addAndGet(from.equals(script.client.id()) && bytes[0] == ToReplica.SUBMIT ? 1 : 0);
      return true;
    });

    script.write(10);

    assertThat(submits).hasValue(10);
  }

  /**
   * A client may have 16,384 sessions. Opening that many more under its name evicts the session of
   * the test's client, which then stays idle for 15 s. Its next write must first probe the session
   * with an empty operation, and then open a new session.
   */
  @Test
  @Tag("long")
  void anIdleClientWhoseSessionWasEvictedOpensAnotherUnnoticed() {
    script.write(1);
    ScriptedSender sameIdentity = script.newSender(script.client.id());
    for (int i = 0; i < 16_384; i++) {
      Envelope.Header header = new Envelope.Header(script.client.id(), new SessionId(1, i), 0, 0);
      sameIdentity.sendBytes(
          new ToReplica.Submit(
                  false,
                  Envelope.sign(
                      header, List.of(Operation.NOTHING), sim.keys().keyring(header.client())))
              .encode(),
          0);
    }
    sim.scheduler().runFor(15_000);
    long before = executedSlots();

    script.write(1);

    assertThat(executedSlots() - before)
        .as("the probe, the new session and the command")
        .isEqualTo(3);
  }

  private void read(boolean asksTime) {
    assertThat(sim.await(oracle.read(script.client, asksTime)))
        .isInstanceOf(CallOutcome.Done.class);
  }

  private long executedSlots() {
    script.runBriefly();
    return sim.executed(0);
  }
}
