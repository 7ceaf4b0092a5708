package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.Faulty.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.Prepare;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The three phases within one view. Replica 0 leads it, and is faulty in most of these. */
class PhasesTest {
  private final Script s = new Script(ProtocolKind.PBFT, 1, 1, Cadence.DEFAULT).startAllBut();

  @Test
  void underLoadCommitsRideOnVotes() {
    s.write(200);

    assertThat(s.wires.sent("1>2", Prepare.class))
        .filteredOn(vote -> !vote.commits().isEmpty())
        .hasSizeGreaterThan(180);
    assertThat(s.wires.sent("1>2", Commit.class)).hasSizeLessThan(20);
  }

  @Test
  void aBackupThatThePrimaryStarvesSuppliesTheThirdReply() {
    s.open("w");
    new Faulty(s, 0).propose(s.call("w"), 1, 2);
    s.settle();

    assertThat(s.completed("w")).isTrue();
    assertThat(s.sim.executed(3)).isEqualTo(s.sim.executed(1));
    assertThat(s.sim.highestView()).isZero();
    s.wires.heal();
    s.complete(s.oracle.read(s.client, false));
  }

  @Test
  void votesForAnotherBatchDoNotPrepareOnesOwn() {
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("3>*", PHASES);
    liar.vote(0, List.of(s.batch("a")), 3);
    liar.vote(0, List.of(s.batch("b")), 1, 2);

    assertThat(s.sim.executed(1)).isOne();
    assertThat(s.sim.executed(3)).isZero();
    assertThat(s.wires.sent("3>*", Commit.class)).isEmpty();
  }

  @Test
  void aDecidedBatchReplacesOnesOwnAndTheVoteStandsAfterARestart() {
    Faulty liar = new Faulty(s, 0);
    Run own = liar.vote(0, List.of(s.batch("a")), 3);
    liar.propose("b", 1, 2);
    assertThat(s.status(3).executed()).isEqualTo(s.status(1).executed());

    s.sim.replica(3).cutPower();
    s.sim.replica(2).cutPower();
    s.wires.drop("1>2", PHASES).forget();
    s.start(2, 3).settle();

    assertThat(s.wires.sent("3>2", Vote.class))
        .isNotEmpty()
        .allMatch(vote -> vote.batches().equals(own));
    s.wires.heal();
    s.settle();
    assertThat(s.status(2).executed()).isEqualTo(s.status(1).executed());
    assertThat(s.status(3).executed()).isEqualTo(s.status(1).executed());
    s.depose(0, 1);
    s.finish();
    assertThat(s.order()).isEqualTo("b");
  }

  @Test
  void oneReplicasWordDecidesNothing() {
    Faulty liar = new Faulty(s, 0);
    s.isolate(1);
    s.isolate(2);
    Run run = liar.vote(0, List.of(s.batch("a")), 3);

    for (int copy = 0; copy < 3; copy++) {
      liar.send(new Decided(0, run), 3);
      liar.send(new Commit(0, run), 3);
    }
    s.settle();

    assertThat(s.wires.last("3>*", Prepare.class).batches()).isEqualTo(run);
    assertThat(s.sim.executed(3)).isZero();
  }

  @Test
  void aRestartedBackupRefusesASecondBatchForASlot() {
    Faulty liar = new Faulty(s, 0);
    Run a = liar.commitOnlyAtOne(s.batch("a"));
    s.sim.replica(2).cutPower();
    s.wires.heal().drop("1>*", PHASES);
    s.start(2);

    liar.vote(0, List.of(s.batch("b")), 2, 3);

    assertThat(s.wires.sent("2>*", Vote.class))
        .isNotEmpty()
        .allMatch(vote -> vote.batches().equals(a));
    s.depose(0, 1);
    s.finish();
    assertThat(s.order()).isEqualTo("a");
  }

  @Test
  void aSlotWhosePreparingIsNotOnDiskNeitherRunsNorCommits() {
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("*>3", PHASES).drop("1>2", PHASES);
    Run a = liar.vote(0, List.of(s.batch("a")), 1, 2);
    liar.send(new Commit(0, a), 2);
    s.sim.replica(2).pauseStage("log", 10_000);
    s.wires.heal().drop("*>3", PHASES).forget();
    s.settle();

    assertThat(s.wires.sent("1>2", Vote.class)).anyMatch(vote -> vote.commits().equals(a));
    assertThat(s.sim.executed(2)).isZero();

    s.sim.replica(2).cutPower();
    s.wires.drop("*>*", PHASES);
    s.start(2);
    liar.build(liar.showNothing(2), 1);
    s.finish();
    assertThat(s.order()).isEmpty();
  }

  @Test
  void aBackupThatTimedOutAloneStandsInForOneThatCrashes() {
    Script timed = Script.withTimers(ProtocolKind.PBFT, 1).startAllBut();
    timed.isolate(3);
    timed.write(2);
    timed.submit("a", 3);
    timed.sim.await(
        "it has complained",
        () -> !timed.wires.sent("3>*", PeerMessage.Complained.class).isEmpty());
    timed.wires.heal();
    timed.sim.replica(2).kill();

    timed.finish();

    assertThat(timed.view(3)).isZero();
  }
}
