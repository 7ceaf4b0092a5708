package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.ByzantinePbft.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.Prepare;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests PBFT's three phases within one view. Replica 0 is the primary, and is Byzantine in most of
 * these tests.
 */
class PhasesTest {
  private final ScriptedCluster s =
      new ScriptedCluster(ProtocolKind.PBFT, 1, 1, CheckpointInterval.DEFAULT).startAllBut();

  @Test
  void underLoadCommitsArePiggybackedOnVotes() {
    s.write(200);

    assertThat(s.network.sent("1>2", Prepare.class))
        .filteredOn(vote -> !vote.commits().isEmpty())
        .hasSizeGreaterThan(180);
    assertThat(s.network.sent("1>2", Commit.class)).hasSizeLessThan(20);
  }

  @Test
  void aBackupThatThePrimaryStarvesSuppliesTheThirdReply() {
    s.openSessions("w");
    new ByzantinePbft(s, 0).propose(s.call("w"), 1, 2);
    s.runBriefly();

    assertThat(s.completed("w")).isTrue();
    assertThat(s.sim.executed(3)).isEqualTo(s.sim.executed(1));
    assertThat(s.sim.highestView()).isZero();
    s.network.heal();
    s.complete(s.oracle.read(s.client, false));
  }

  @Test
  void votesForAnotherBatchDoNotPrepareTheBatchThatAReplicaVotedFor() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    s.network.drop("3>*", PHASES);
    byzantine.vote(0, List.of(s.batch("a")), 3);
    byzantine.vote(0, List.of(s.batch("b")), 1, 2);

    assertThat(s.sim.executed(1)).isOne();
    assertThat(s.sim.executed(3)).isZero();
    assertThat(s.network.sent("3>*", Commit.class)).isEmpty();
  }

  @Test
  void aDecidedBatchReplacesTheVotedBatchButTheVoteStandsAfterARestart() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    BatchRange own = byzantine.vote(0, List.of(s.batch("a")), 3);
    byzantine.propose("b", 1, 2);
    assertThat(s.status(3).executed()).isEqualTo(s.status(1).executed());

    s.sim.replica(3).cutPower();
    s.sim.replica(2).cutPower();
    s.network.drop("1>2", PHASES).clearRecorded();
    s.start(2, 3).runBriefly();

    assertThat(s.network.sent("3>2", Vote.class))
        .isNotEmpty()
        .allMatch(vote -> vote.batches().equals(own));
    s.network.heal();
    s.runBriefly();
    assertThat(s.status(2).executed()).isEqualTo(s.status(1).executed());
    assertThat(s.status(3).executed()).isEqualTo(s.status(1).executed());
    s.forceViewChange(0, 1);
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("b");
  }

  @Test
  void repeatedMessagesFromOneReplicaDoNotDecideASlot() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    s.isolate(1);
    s.isolate(2);
    BatchRange range = byzantine.vote(0, List.of(s.batch("a")), 3);

    for (int copy = 0; copy < 3; copy++) {
      byzantine.send(new Decided(0, range), 3);
      byzantine.send(new Commit(0, range), 3);
    }
    s.runBriefly();

    assertThat(s.network.last("3>*", Prepare.class).batches()).isEqualTo(range);
    assertThat(s.sim.executed(3)).isZero();
  }

  @Test
  void aRestartedBackupRefusesASecondBatchForASlot() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    BatchRange a = byzantine.commitOnlyAtReplica1(s.batch("a"));
    s.sim.replica(2).cutPower();
    s.network.heal().drop("1>*", PHASES);
    s.start(2);

    byzantine.vote(0, List.of(s.batch("b")), 2, 3);

    assertThat(s.network.sent("2>*", Vote.class))
        .isNotEmpty()
        .allMatch(vote -> vote.batches().equals(a));
    s.forceViewChange(0, 1);
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("a");
  }

  @Test
  void aPreparedSlotNeitherExecutesNorCommitsUntilItsRecordIsOnDisk() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    s.network.drop("*>3", PHASES).drop("1>2", PHASES);
    BatchRange a = byzantine.vote(0, List.of(s.batch("a")), 1, 2);
    byzantine.send(new Commit(0, a), 2);
    s.sim.replica(2).pauseStage("log", 10_000);
    s.network.heal().drop("*>3", PHASES).clearRecorded();
    s.runBriefly();

    assertThat(s.network.sent("1>2", Vote.class))
        .anyMatch(vote -> vote.commits().equals(a));
    assertThat(s.sim.executed(2)).isZero();

    s.sim.replica(2).cutPower();
    s.network.drop("*>*", PHASES);
    s.start(2);
    byzantine.changeViewWithout(byzantine.emptyViewChange(2), 1);
    s.finish();
    assertThat(s.finalOrder()).isEmpty();
  }

  @Test
  void aBackupThatTimedOutAloneStaysInTheViewAndVotesWhenAnotherCrashes() {
    ScriptedCluster timed = ScriptedCluster.withTimers(ProtocolKind.PBFT, 1).startAllBut();
    timed.isolate(3);
    timed.write(2);
    timed.submit("a", 3);
    timed.sim.await(
        "it has complained",
        () -> !timed.network.sent("3>*", PeerMessage.Complained.class).isEmpty());
    timed.network.heal();
    timed.sim.replica(2).kill();

    timed.finish();

    assertThat(timed.view(3)).isZero();
  }
}
