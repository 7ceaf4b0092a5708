package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ConstantService;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests MinZyzzyva's speculation. A speculative reply obliges a replica to vote for the slot before
 * it leaves the view, so that a call that completed on the fast path survives a view change.
 */
class MinZyzzyvaTest {
  private final ScriptedCluster s =
      new ScriptedCluster(ProtocolKind.MINZYZZYVA, 1, 1, CheckpointInterval.DEFAULT);

  @Test
  void theFastPathSpendsOneCounterValue() {
    s.startAllBut().write(2);
    s.runBriefly();
    List<Long> before = counterValuesSpent();

    s.write(10);
    s.runBriefly();

    assertThat(counterValuesSpent())
        .containsExactly(before.get(0) + 10, before.get(1), before.get(2));
  }

  @Test
  void aReplyAndAVoteThatFollowAHiddenViewChangeCompleteNothingAndMakeNothingStable() {
    ScriptedCluster tight =
        ScriptedCluster.withInterval(ProtocolKind.MINZYZZYVA, 3).startAllBut();
    tight.openSessions("a");
    ByzantineMinBft byzantine = new ByzantineMinBft(tight, 1);
    ViewChangeEvidence emptyEvidence = byzantine.viewChange(1);
    tight.network.heal().drop("0>2").drop("2>0").drop("c>2", ToReplica.Submit.class);
    tight.call("a");
    tight.runBriefly();

    byzantine.commit();
    byzantine.sendStream(0);
    ToClient.Reply reply = tight.network.last("0>c", ToClient.Reply.class);
    tight.injectAtClients(
        1,
        new ToClient.Reply(
            0,
            reply.position(),
            CommitLevel.FINAL,
            reply.session(),
            reply.first(),
            reply.results()));
    tight.runBriefly();

    assertThat(tight.completed("a")).isFalse();
    assertThat(tight.status(0).latest().slot()).isEqualTo(3);
    assertThat(tight.network.sent("0>*", Checkpoint.class)).isEmpty();
    byzantine.startViewAsPrimary(emptyEvidence, 2);
    byzantine.propose("b", 2);
    tight.forceViewChange(1, 2);
    tight.finish();
    assertThat(tight.finalOrder()).isEqualTo("b a");
  }

  @Test
  void aFastPathCallSurvivesAViewBuiltFromOneCorrectReplicaThatHadNotVoted() {
    assertThatOneCorrectReplicaKeepsTheCall(() -> {});
  }

  @Test
  void aFastPathCallSurvivesAPowerCutOfTheOneCorrectReplicaThatBuildsTheView() {
    assertThatOneCorrectReplicaKeepsTheCall(() -> {
      s.sim.replica(2).cutPower();
      s.start(2);
    });
  }

  /**
   * Checks that one correct replica carries a completed call into the next view. The Byzantine
   * replica 1 certifies a VIEW-CHANGE that hides the call a, helps that call to complete on the
   * fast path, and then builds view 1 with replica 2 alone.
   *
   * @param meanwhile runs after the call has completed, and before the view change
   */
  private void assertThatOneCorrectReplicaKeepsTheCall(Runnable meanwhile) {
    s.startAllBut().openSessions("a");
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    ViewChangeEvidence emptyEvidence = byzantine.viewChange(1);
    s.network.heal().drop("c>*", ToReplica.AskReply.class).drop("c>2", ToReplica.Submit.class);
    s.call("a");
    s.sim.scheduler().runFor(5);
    byzantine.echoReplies(2);
    assertThat(s.completed("a")).isTrue();
    long slot = s.sim.executed(2);
    assertThat(s.network.sent("2>*", Commit.class)).allMatch(commit -> commit.slot() < slot);
    s.network.drop("0>2").drop("2>0");
    meanwhile.run();

    byzantine.startViewAsPrimary(emptyEvidence, 2);

    assertThat(byzantine.tip.slot()).isEqualTo(slot);
  }

  @Test
  void aPowerCutAtAnyStepOfLeavingWhileTheUsigIsBusyLosesNoVote() {
    for (int step = 0; step < 30; step++) {
      ScriptedCluster run = new ScriptedCluster(
              ProtocolKind.MINZYZZYVA, 1, step, CheckpointInterval.DEFAULT)
          .startAllBut();
      run.write(2);
      run.runBriefly();
      run.write(2);
      long slot = run.network.last("0>*", Prepare.class).slot();
      run.sim.replica(0).kill();
      run.isolate(2);
      SimReplica backup = run.sim.replica(2);
      backup.pauseStage("usig", 100);

      // Make replica 2 vote for the last slot but one. Its USIG is still certifying that vote when
      // the view ends, so the vote for the last slot must be queued.
      run.newSender(SimKeys.READER)
          .sendBytes(new ToReplica.AskReply(new SessionId(1, 1), 0, slot - 1, false).encode(), 2);
      run.sim.scheduler().runFor(20);
      backup.failAfter(step, backup::cutPower);
      run.forceViewChange(0, 2);
      backup.heal();
      run.forceViewChange(0, 2);

      assertThat(run.network
              .last("2>1", ViewChangeEvidence.class)
              .senderStream()
              .highestVote(0)
              .orElseThrow()
              .slot())
          .isEqualTo(slot);
      assertThat(run.network.sent("2>*", Commit.class))
          .extracting(Commit::slot)
          .endsWith(slot - 1, slot);
    }
  }

  @Test
  void theConfirmCertificateOfAViewThatWasLeftCausesNoReply() {
    s.startAllBut().openSessions("a");
    s.network.heal().drop("*>0", Confirm.class, ConfirmCertificate.class);
    s.forceViewChange(0, 1);
    s.isolate(0);
    s.forceViewChange(1, 0);
    s.call("a");
    s.runBriefly();

    s.sim
        .replica(0)
        .injectFromAPeer(PeerMessage.ofProtocol(s.network.last("1>*", ConfirmCertificate.class)));
    s.runBriefly();

    assertThat(s.status(0).active()).isFalse();
    assertThat(s.network.sent("0>c", ToClient.Reply.class))
        .allMatch(reply -> reply.position().view() == 0);
    s.finish();
  }

  @Test
  void noSpeculativeReplyIsSentInANewViewBeforeItsBaseHasCommitted() {
    s.startAllBut().openSessions("a");
    s.network
        .heal()
        .drop("*>c", ToClient.Reply.class)
        .drop("c>*", ToReplica.AskReply.class)
        .drop("c>12", ToReplica.Submit.class);
    s.call("a");
    s.sim.scheduler().runFor(5);
    s.network.drop("c>*", ToReplica.Submit.class).drop("*>2", Commit.class);

    s.forceViewChange(0, 1);

    assertThat(s.network.sent("2>c", ToClient.Reply.class))
        .allMatch(reply -> reply.position().view() == 0);
    s.finish();
  }

  @Test
  void aReplicaThatIsAboutToFetchTheStateCallsNoDroppedSlotFinal() {
    ScriptedCluster tight = ScriptedCluster.withInterval(ProtocolKind.MINZYZZYVA, 4);
    SimReplica diverging = tight.sim.replica(0);
    diverging.build().setService(() -> new ConstantService(Bytes.EMPTY));
    tight.startAllBut().openSessions("a");
    // Delay replica 0's checkpoint, so that it finds that its state differs only after it has
    // replied for a slot that no other replica has.
    diverging.pauseStage("checkpoint", 3_000);
    tight.network.heal();
    tight.submit("x y", 0);
    tight.network.drop("0>*").drop("c>12", ToReplica.Submit.class);
    tight.call("a");
    tight.sim.scheduler().runFor(10);
    Position dropped = tight.network.last("0>c", ToClient.Reply.class).position();
    diverging.pauseStage("log", 20_000);
    tight.complain(0, 0);
    tight.sim.scheduler().runFor(3_000);

    // View 1 commits another batch in that slot, while replica 0's state transfer still waits for
    // its disk.
    tight.network.heal().drop("0>*");
    tight.forceViewChange(0, 1, 2);
    tight.sim.scheduler().runFor(20_000);

    assertThat(tight.completed("a")).isTrue();
    assertThat(tight.view(0)).isOne();
    assertThat(tight.status(0).differedAt()).isEqualTo(4);
    assertThat(tight.network.sent("0>c", ToClient.Reply.class))
        .filteredOn(reply -> reply.position().history().equals(dropped.history()))
        .allMatch(reply -> reply.commitLevel() == CommitLevel.SPECULATIVE);
  }

  /**
   * If a second vote counted depending on when it arrived, a backup could commit a slot, and so
   * withhold its COMMIT, while the primary could never commit that slot.
   */
  @Test
  void aSecondVoteForASlotCountsForNothingHoweverLateItComes() {
    s.startAllBut().openSessions("a");
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 2);
    s.network.heal().drop("*>1").drop("c>1");
    s.call("a");
    s.runBriefly();
    Position slot = s.network.last("0>*", Prepare.class).position();
    CertifiedBundle wrong =
        byzantine.certify(new Commit(new Position(0, slot.slot(), Digest.of(Bytes.EMPTY))));
    CertifiedBundle right = byzantine.commit();
    byzantine.send(wrong, 0);
    s.sim.scheduler().runFor(100);
    byzantine.send(right, 0);
    s.runBriefly();
    assertThat(s.network.sent("0>c", ToClient.Reply.class))
        .filteredOn(reply -> reply.position().equals(slot))
        .isNotEmpty()
        .allMatch(reply -> reply.commitLevel() == CommitLevel.SPECULATIVE);
  }

  private List<Long> counterValuesSpent() {
    return s.sim.replicas().stream().map(SimReplica::counterValuesSpent).toList();
  }
}
