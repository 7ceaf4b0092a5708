package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Header.Prepare;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.ConstantService;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What a speculative reply promises in MinZyzzyva, and how a replica keeps that promise. */
class MinZyzzyvaTest {
  private final Script s = new Script(ProtocolKind.MINZYZZYVA, 1, 1, Cadence.DEFAULT);

  @Test
  void theFastPathSpendsOneCounterValue() {
    s.startAllBut().write(2);
    s.settle();
    List<Long> before = spent();

    s.write(10);
    s.settle();

    assertThat(spent()).containsExactly(before.get(0) + 10, before.get(1), before.get(2));
  }

  @Test
  void aReplyAndAVoteThatFollowAHiddenViewChangeCompleteNothingAndMakeNothingStable() {
    Script tight = Script.withInterval(ProtocolKind.MINZYZZYVA, 3).startAllBut();
    tight.open("a");
    Faulty liar = new Faulty(tight, 1);
    Evidence empty = liar.viewChange(1);
    tight.wires.heal().drop("0>2").drop("2>0").drop("c>2", ToReplica.Submit.class);
    tight.call("a");
    tight.settle();

    liar.commit();
    liar.sendStream(0);
    ToClient.Reply reply = tight.wires.last("0>c", ToClient.Reply.class);
    tight.tellClients(
        1,
        new ToClient.Reply(
            0, reply.position(), Firmness.FINAL, reply.session(), reply.first(), reply.results()));
    tight.settle();

    assertThat(tight.completed("a")).isFalse();
    assertThat(tight.status(0).latest().slot()).isEqualTo(3);
    assertThat(tight.wires.sent("0>*", Checkpoint.class)).isEmpty();
    liar.lead(empty, 2);
    liar.propose("b", 2);
    tight.depose(1, 2);
    tight.finish();
    assertThat(tight.order()).isEqualTo("b a");
  }

  @Test
  void whatCompletedOnAllRepliesSurvivesWithOneWitnessThatHadNotVoted() {
    oneWitnessKeeps(() -> {});
  }

  @Test
  void itSurvivesAPowerCutOfThatWitness() {
    oneWitnessKeeps(() -> {
      s.sim.replica(2).cutPower();
      s.start(2);
    });
  }

  /**
   * Replica 1 certifies an empty VIEW-CHANGE, helps a to complete, and then builds view 1 with
   * replica 2.
   */
  private void oneWitnessKeeps(Runnable meanwhile) {
    s.startAllBut().open("a");
    Faulty liar = new Faulty(s, 1);
    Evidence empty = liar.viewChange(1);
    s.wires.heal().drop("c>*", ToReplica.Ask.class).drop("c>2", ToReplica.Submit.class);
    s.call("a");
    s.sim.scheduler().runFor(5);
    liar.echoReplies(2);
    assertThat(s.completed("a")).isTrue();
    long slot = s.sim.executed(2);
    assertThat(s.wires.sent("2>*", Commit.class)).allMatch(commit -> commit.slot() < slot);
    s.wires.drop("0>2").drop("2>0");
    meanwhile.run();

    liar.lead(empty, 2);

    assertThat(liar.tip.slot()).isEqualTo(slot);
  }

  @Test
  void aPowerCutAtAnyStepOfLeavingWhileTheUsigIsBusyLosesNoVote() {
    for (int step = 0; step < 30; step++) {
      Script run = new Script(ProtocolKind.MINZYZZYVA, 1, step, Cadence.DEFAULT).startAllBut();
      run.write(2);
      run.settle();
      run.write(2);
      long slot = run.wires.last("0>*", Prepare.class).slot();
      run.sim.replica(0).kill();
      run.isolate(2);
      SimReplica witness = run.sim.replica(2);
      witness.pauseStage("usig", 100);

      // It votes for an earlier slot, which the USIG is still working on when the view ends.
      run.actor(SimKeys.READER)
          .sendBytes(new ToReplica.Ask(new SessionId(1, 1), 0, slot - 1, false).encode(), 2);
      run.sim.scheduler().runFor(20);
      witness.failAfter(step, witness::cutPower);
      run.depose(0, 2);
      witness.heal();
      run.depose(0, 2);

      assertThat(run.wires
              .last("2>1", Evidence.class)
              .own()
              .highestVote(0)
              .orElseThrow()
              .slot())
          .isEqualTo(slot);
      assertThat(run.wires.sent("2>*", Commit.class))
          .extracting(Commit::slot)
          .endsWith(slot - 1, slot);
    }
  }

  @Test
  void aViewThatWasLeftBringsNoReplyOnItsCertificate() {
    s.startAllBut().open("a");
    s.wires.heal().drop("*>0", Confirm.class, Confirmed.class);
    s.depose(0, 1);
    s.isolate(0);
    s.depose(1, 0);
    s.call("a");
    s.settle();

    s.sim.replica(0).hearFromAPeer(PeerMessage.ofProtocol(s.wires.last("1>*", Confirmed.class)));
    s.settle();

    assertThat(s.status(0).active()).isFalse();
    assertThat(s.wires.sent("0>c", ToClient.Reply.class))
        .allMatch(reply -> reply.position().view() == 0);
    s.finish();
  }

  @Test
  void nothingIsPromisedInANewViewBeforeItsBaseHasCommitted() {
    s.startAllBut().open("a");
    s.wires
        .heal()
        .drop("*>c", ToClient.Reply.class)
        .drop("c>*", ToReplica.Ask.class)
        .drop("c>12", ToReplica.Submit.class);
    s.call("a");
    s.sim.scheduler().runFor(5);
    s.wires.drop("c>*", ToReplica.Submit.class).drop("*>2", Commit.class);

    s.depose(0, 1);

    assertThat(s.wires.sent("2>c", ToClient.Reply.class))
        .allMatch(reply -> reply.position().view() == 0);
    s.finish();
  }

  @Test
  void aReplicaThatIsAboutToFetchTheStateCallsNoDroppedSlotFinal() {
    Script tight = Script.withInterval(ProtocolKind.MINZYZZYVA, 4);
    SimReplica odd = tight.sim.replica(0);
    odd.software().setService(() -> new ConstantService(Bytes.EMPTY));
    tight.startAllBut().open("a");
    // It finds that its state differs only once it has a reply out for a slot that nobody else has.
    odd.pauseStage("checkpoint", 3_000);
    tight.wires.heal();
    tight.submit("x y", 0);
    tight.wires.drop("0>*").drop("c>12", ToReplica.Submit.class);
    tight.call("a");
    tight.sim.scheduler().runFor(10);
    Position dropped = tight.wires.last("0>c", ToClient.Reply.class).position();
    odd.pauseStage("log", 20_000);
    tight.complain(0, 0);
    tight.sim.scheduler().runFor(3_000);

    // View 1 gives that slot to another batch, and commits it, while the fetch waits for the disk.
    tight.wires.heal().drop("0>*");
    tight.depose(0, 1, 2);
    tight.sim.scheduler().runFor(20_000);

    assertThat(tight.completed("a")).isTrue();
    assertThat(tight.view(0)).isOne();
    assertThat(tight.status(0).differedAt()).isEqualTo(4);
    assertThat(tight.wires.sent("0>c", ToClient.Reply.class))
        .filteredOn(reply -> reply.position().history().equals(dropped.history()))
        .allMatch(reply -> reply.firmness() == Firmness.SPECULATIVE);
  }

  /** Else a backup could commit, and so withhold its COMMIT, where the primary never can. */
  @Test
  void aSecondVoteForASlotCountsForNothingHoweverLateItComes() {
    s.startAllBut().open("a");
    Faulty liar = new Faulty(s, 2);
    s.wires.heal().drop("*>1").drop("c>1");
    s.call("a");
    s.settle();
    Position slot = s.wires.last("0>*", Prepare.class).position();
    Certified wrong =
        liar.certify(new Commit(new Position(0, slot.slot(), Digest.of(Bytes.EMPTY))));
    Certified right = liar.commit();
    liar.send(wrong, 0);
    s.sim.scheduler().runFor(100);
    liar.send(right, 0);
    s.settle();
    assertThat(s.wires.sent("0>c", ToClient.Reply.class))
        .filteredOn(reply -> reply.position().equals(slot))
        .isNotEmpty()
        .allMatch(reply -> reply.firmness() == Firmness.SPECULATIVE);
  }

  private List<Long> spent() {
    return s.sim.replicas().stream().map(SimReplica::counterValuesSpent).toList();
  }
}
