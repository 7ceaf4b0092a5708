package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of the protocols that execute slots before they are final: the client's choice between the
 * fast path and the slow path, and rollback.
 *
 * <p>A client that has waited in vain for the fast path sets the <em>commit hint</em> in its
 * envelopes, which makes the replicas take the slow path without being asked. The client's shortest
 * wait is 20 ms, so these tests count a write of 20 ms or more as a wait.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"PBFT", "ZYZZYVA", "ZYZZYVA5", "MINZYZZYVA"})
class SpeculationTest {
  private final ProtocolKind protocol;
  private final ScriptedCluster s;

  SpeculationTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = new ScriptedCluster(protocol, 1, 1, CheckpointInterval.DEFAULT);
  }

  @Test
  void withEveryReplicaUpNothingButSpeculativeRepliesIsNeeded() {
    warmUp();

    s.write(20);

    assertThat(s.network.sent("*>c", ToClient.Reply.class))
        .isNotEmpty()
        .allMatch(reply -> reply.commitLevel() == CommitLevel.SPECULATIVE);
    assertThat(submitsWithCommitHint()).isEmpty();
  }

  /**
   * PBFT and Zyzzyva5 do not need every replica for the fast path, so under them the silent backup
   * costs no wait at all.
   */
  @Test
  void aSilentBackupCostsAtMostOneWaitAndTheCommitHintEndsWhenItIsBack() {
    warmUp();
    s.isolate(2);

    List<Long> millis =
        Stream.generate(() -> s.millisOf(() -> s.write(1))).limit(200).toList();

    assertThat(millis)
        .filteredOn(each -> each >= 20)
        .hasSize(protocol.fastQuorum(1) < protocol.replicas(1) ? 0 : 1);
    s.network.heal();
    s.runBriefly();
    s.write(5);
    s.network.clearRecorded();
    s.write(5);
    assertThat(submitsWithCommitHint()).isEmpty();
  }

  /**
   * Byzantine replica 2 replies only to envelopes with the commit hint. So it lures the client back
   * to the fast path, and then leaves it waiting. The client keeps the hint on for twice as long
   * each time, and so waits at most 7 times in 200 writes.
   */
  @Test
  void aBackupThatRepliesOnlyWhileTheCommitHintIsOnCostsEverFewerWaits() {
    warmUp();
    AtomicBoolean hinted = new AtomicBoolean();
    s.sim.network().setFilter((from, to, bytes) -> {
      if (s.network.decode(from, to, bytes) instanceof ToReplica.Submit submit) {
        hinted.set(submit.envelope().header().commitHint());
      }
      return hinted.get() || !from.equals(new ReplicaId(2)) || !to.equals(s.client.id());
    });

    long waits = 0;
    for (int i = 0; i < 200; i++) {
      waits += s.millisOf(() -> s.write(1)) >= 20 ? 1 : 0;
      s.sim.scheduler().runFor(20);
    }

    assertThat(waits).isLessThanOrEqualTo(7);
  }

  /**
   * Six times, replica 2's reply to one write is lost, and over 100 timely writes follow. Those
   * reset the doubling, so each time the commit hint must end within 150 ms.
   */
  @Test
  void rareLostRepliesDoNotLengthenTheCommitHint() {
    warmUp();
    for (int hiccup = 0; hiccup < 6; hiccup++) {
      s.network.drop("2>c", ToClient.Reply.class);
      s.write(1);
      s.network.heal();
      s.sim.scheduler().runFor(150);
      s.write(2);
      s.network.clearRecorded();
      s.write(110);

      assertThat(submitsWithCommitHint()).as("after hiccup %s", hiccup).isEmpty();
    }
  }

  /**
   * Every link takes 20 ms, and replica 2's replies take 45 ms more. That lag is under two round
   * trips, so the client must learn to wait for it, and stay on the fast path.
   */
  @Test
  void aReplicaThatIsALittleFurtherAwayIsLearntAndWaitedFor() {
    s.sim.network().setLatency(20_000);
    warmUp();
    delayRepliesOfReplicaTwo(45);
    s.write(40);
    s.network.clearRecorded();

    s.write(10);

    assertThat(submitsWithCommitHint()).isEmpty();
    assertThat(s.network.sent("c>*", ToReplica.AskReply.class)).isEmpty();
  }

  /**
   * Byzantine replica 2 delays each reply by 15 ms, just under the client's shortest wait, so no
   * wait is ever in vain. The client must notice the usual lag, and turn to the slow path.
   */
  @Test
  void aReplicaThatAlwaysRepliesJustInTimeIsSoonNotWaitedFor() {
    warmUp();
    delayRepliesOfReplicaTwo(15);
    s.write(20);

    assertThat(s.millisOf(() -> s.write(100))).isLessThan(500);
  }

  private void delayRepliesOfReplicaTwo(long millis) {
    s.sim.network().setFilter((from, to, bytes) -> {
      boolean late = from.equals(new ReplicaId(2)) && to.equals(s.client.id());
      if (late) {
        s.sim
            .scheduler()
            .after(
                s.sim.network().latencyMicros() + millis * 1000,
                () -> s.client.inject(new ReplicaId(2), bytes));
      }
      return s.network.passes(from, to, bytes) && !late;
    });
  }

  /**
   * Only the primary executes a command, and a view change without it drops that slot. The old
   * primary must roll back. When it leads a later view, the client resends the command, which must
   * then be executed once.
   */
  @Test
  void aCommandThatOneReplicaRanAndANewViewDroppedIsUndoneThereAndOrderedAgain() {
    s.startAllBut().openSessions("a");
    s.network.heal();
    SpeculationScripts.letOnlyThePrimaryRun(s);
    s.network.drop("c>12345", ToReplica.Submit.class);
    s.call("a");
    s.runBriefly();
    assertThat(s.sim.executed(0)).isEqualTo(s.sim.executed(1) + 1);

    s.isolate(0);
    s.forceViewChange(0, 1);
    s.network.heal().drop("c>*", ToReplica.Submit.class);
    s.runBriefly();
    assertThat(s.status(0).rollbacks()).isOne();
    assertThat(s.status(0).executed()).isEqualTo(s.status(1).executed());
    assertThat(s.completed("a")).isFalse();

    // Replica 0 becomes the primary again. If it still had the command's session record and cached
    // reply, it would not order the command.
    s.forceViewChange(s.cluster().size() - 1, 1);
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("a");
    // A replica that kept the session record would find its cached reply missing, take its state
    // for damaged, and repair it by a restart. The client would notice nothing.
    assertThat(s.sim.replica(0).stateRepair().found()).isEmpty();
  }

  /**
   * Every slot is a checkpoint. Only the primary executes slot 1, and computes its checkpoint. The
   * next view puts another batch in that slot. The old primary must discard the checkpoint with the
   * slot, so that its state never differs and it needs no state transfer.
   */
  @Test
  void aCheckpointOfAHistoryThatIsRolledBackIsNeverStored() {
    ScriptedCluster shortInterval = ScriptedCluster.withInterval(protocol, 1).startAllBut();
    SpeculationScripts.letOnlyThePrimaryRun(shortInterval);
    shortInterval.submit("a1 a2 a3", 0);
    assertThat(shortInterval.status(0).latest().slot()).isOne();

    shortInterval.network.heal();
    shortInterval.isolate(0);
    shortInterval.forceViewChange(0, 1);
    shortInterval.submit("b1 b2", 1);
    shortInterval.finish();

    assertThat(shortInterval.finalOrder()).isEqualTo("b1 b2");
    assertThat(shortInterval.status(0).differedAt()).isZero();
    assertThat(shortInterval.sim.network().stateParts()).isZero();
  }

  /**
   * The real replies to a write are dropped. All replicas then seem to send the right result, first
   * each in a different view, and then each with a different history hash. Only replies with equal
   * positions may complete the write.
   */
  @ParameterizedTest
  @EnumSource(names = {"SPECULATIVE", "LOCAL_COMMIT"})
  void equalResultsOfDifferentViewsOrHistoriesCompleteNothing(CommitLevel commitLevel) {
    warmUp();
    s.network.drop("*>c", ToClient.Reply.class);
    SimClient.SimCall write = s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(5);
    ToClient.Reply real = s.network.last("1>c", ToClient.Reply.class);
    Position at = real.position();
    Consumer<IntFunction<Position>> allReply = positions -> IntStream.of(s.allBut())
        .forEach(index -> s.injectAtClients(
            index,
            new ToClient.Reply(
                0,
                positions.apply(index),
                commitLevel,
                real.session(),
                real.first(),
                real.results())));

    allReply.accept(index -> new Position(index, at.slot(), at.history()));
    allReply.accept(index -> new Position(0, at.slot(), Digest.of(new byte[index])));
    assertThat(write.outcome()).isEmpty();

    allReply.accept(index -> at);
    assertThat(write.outcome()).isPresent();
  }

  /**
   * Replica 2 falls eight windows behind, and then learns of a stable checkpoint. Before it has
   * fetched that checkpoint's state, a client asks it for the slow path on the last slot that it
   * executed. The replica must drop the request, since the state transfer is about to skip that
   * slot.
   */
  @Test
  void aSlowPathRequestForASlotBelowTheStableCheckpointIsDropped() {
    ScriptedCluster shortInterval =
        ScriptedCluster.withInterval(protocol, ScriptedCluster.INTERVAL).startAllBut();
    shortInterval.write(2);
    shortInterval.runBriefly();
    long slot = shortInterval.status(2).executed().slot();
    shortInterval.isolate(2);
    shortInterval.write(8 * ScriptedCluster.WINDOW);
    shortInterval.network.heal().clearRecorded();
    shortInterval.sim.await(
        "replica 2 has heard of a stable checkpoint",
        () -> !shortInterval.network.sent("2>*", PeerMessage.WantHistory.class).isEmpty());

    shortInterval
        .newSender(SimKeys.READER)
        .sendBytes(new ToReplica.AskReply(new SessionId(1, 1), 0, slot, false).encode(), 2);
    shortInterval.runBriefly();
    shortInterval.runBriefly();

    assertThat(shortInterval.network.sent("2>*", PeerMessage.WantState.class)).isNotEmpty();
    shortInterval.finish();
  }

  /**
   * Starts the replicas, opens the client's session, completes two writes, and clears the network's
   * record of sent messages.
   */
  private void warmUp() {
    s.startAllBut().write(1);
    s.runBriefly();
    s.write(1);
    s.network.clearRecorded();
  }

  private List<ToReplica.Submit> submitsWithCommitHint() {
    return s.network.sent("c>*", ToReplica.Submit.class).stream()
        .filter(submit -> submit.envelope().header().commitHint())
        .toList();
  }
}
