package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.Faulty.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Prepare;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What a view change keeps. Replica 0 is faulty in most of these, and leads every fourth view. */
class NewViewTest {
  private final Script s = new Script(ProtocolKind.PBFT, 1, 1, Cadence.DEFAULT).startAllBut();

  @Test
  void whatCommittedAtOneReplicaOutlastsTwoViewsThatAreBuiltWithoutIt() {
    Faulty liar = new Faulty(s, 0);
    Run a = liar.commitOnlyAtOne(s.batch("a"));
    s.wires.drop("*>*", PHASES);

    liar.build(liar.showPrepared(2, 0, a), 1);
    liar.build(liar.showNothing(3), 1);

    assertThat(base(3)).isEqualTo(a);
    s.finish();
    assertThat(s.order()).isEqualTo("a");
  }

  @Test
  void aReplicaThatJoinedAViewOnItsNewViewStillShowsWhatHadPrepared() {
    Faulty liar = new Faulty(s, 0);
    Run a = liar.commitOnlyAtOne(s.batch("a"));
    s.wires.drop("*>*", PHASES).drop("*>2", PeerMessage.Complained.class);
    liar.build(liar.showPrepared(1, 0, a), 2);
    assertThat(s.view(2)).isOne();

    s.wires.heal().drop("*>*", PHASES);
    liar.build(liar.showNothing(2), 1);

    assertThat(base(2)).isEqualTo(a);
  }

  @Test
  void aPrimaryWaitsForAFourthViewChangeWhenALiarContradictsWhatPrepared() {
    Faulty liar = new Faulty(s, 0);
    Run a = liar.commitOnlyAtOne(s.batch("a"));
    s.wires.drop("*>*", PHASES);
    Batch x = s.batch("x");
    liar.offer(x, 3);

    liar.build(liar.showPrepared(3, 2, Faulty.run(1, List.of(x))), 1);
    assertThat(s.wires.sent("3>*", NewView.class)).isEmpty();

    s.finish();
    assertThat(base(3)).isEqualTo(a);
  }

  @Test
  void aNewViewThatOmitsNullsOrReplacesACommittedBatchIsRefused() {
    Faulty liar = new Faulty(s, 0);
    Run a = liar.commitOnlyAtOne(s.batch("a"));
    Batch x = s.batch("x");
    Run other = Faulty.run(1, List.of(x));
    List<ViewChange> named = liar.gather(liar.showPrepared(4, 3, other), 1, 2, 3);

    for (Run base :
        List.of(Run.NONE, new Run(1, List.of()), Faulty.run(1, List.of(Batch.NULL)), other)) {
      liar.offer(x, 3);
      liar.newView(base, named, 3);
      assertThat(s.status(3).active()).as("active on %s", base).isFalse();
    }

    liar.newView(a, named, 3);
    assertThat(s.status(3).active()).isTrue();
  }

  @Test
  void aNewViewWithTooFewViewChangesOfItsViewIsRefused() {
    Faulty liar = new Faulty(s, 0);
    ViewChange old = liar.gather(liar.showNothing(4), 2).get(1);
    List<ViewChange> two = liar.gather(liar.showNothing(8), 3);

    for (List<ViewChange> named : List.of(
        two, List.of(two.get(0), two.get(1), two.get(1)), List.of(two.get(0), two.get(1), old))) {
      liar.newView(Run.NONE, named, 3);
      assertThat(s.status(3).active()).isFalse();
    }
  }

  @Test
  void aSlotThatPreparedEarlierFollowsOneThatCommittedWithALaterTime() {
    Faulty liar = new Faulty(s, 0);
    liar.prepareOnlyAtTwo(List.of(s.batch("x"), s.batch("a")));
    s.isolate(2);
    liar.build(liar.showNothing(1), 2);
    s.wires.heal();
    s.isolate(2);
    s.submit("b", 1);
    liar.second(1, 1, 1, 3);

    s.complain(1, 1, 2, 3);
    s.finish();

    assertThat(s.order()).isEqualTo("b a");
    assertThat(s.status(2).rollbacks()).isOne();
  }

  @Test
  void aTentativeReplyIsNotRepeatedInAViewWhereItsSlotHasNotPrepared() {
    s.open("w");
    Faulty liar = new Faulty(s, 0);
    Run w = liar.prepareOnlyAtTwo(List.of(s.call("w")));
    s.wires.heal().drop("*>*", PHASES).drop("c>13");
    s.depose(1, 2);
    assertThat(base(2).batchAt(w.end())).isEqualTo(w.batchAt(w.end()));
    s.wires.forget();

    s.sim.await(
        "the client has retried",
        () -> !s.wires.sent("c>2", ToReplica.Submit.class).isEmpty());
    s.settle();

    assertThat(s.sim.executed(2)).isEqualTo(w.end());
    assertThat(s.wires.sent("2>c", ToClient.Reply.class)).isEmpty();
    s.finish();
  }

  @Test
  void tentativeRepliesOfDifferentViewsCompleteNothing() {
    s.open("w");
    Faulty liar = new Faulty(s, 0);
    Batch w = s.call("w");
    liar.prepareOnlyAtTwo(List.of(w));
    s.wires.heal().drop("c>*").drop("3>1", PHASES);
    s.isolate(2);
    List<ViewChange> named = liar.gather(liar.showNothing(4), 1, 3);
    Run base = new Decision(s.cluster(), named).choose((slot, batch) -> true).orElseThrow();
    liar.newView(base, named, 1, 3);
    liar.vote(4, List.of(w), 1, 3);
    ToClient.Reply later = s.wires.last("3>c", ToClient.Reply.class);

    liar.echoReplies(3);

    assertThat(s.wires.last("2>c", ToClient.Reply.class).results()).isEqualTo(later.results());
    assertThat(later.position().view()).isEqualTo(4);
    assertThat(later.position().slot()).isEqualTo(liar.first);
    assertThat(s.completed("w")).isFalse();
  }

  @Test
  void aViewChangeKeepsItsSizeOverManyViewsWithOtherBatchesAndStillEnds() {
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("123>*", PHASES).drop("123>*", NewView.class);
    List<Integer> sizes = new ArrayList<>();
    for (long view = 4; view <= 48; view += 4) {
      List<ViewChange> named = liar.gather(liar.showNothing(view), 2, 3);
      sizes.add(named.get(1).encode().length);
      liar.newView(Run.NONE, named, 2);
      Run voted = liar.vote(view, List.of(s.batch()), 2);
      assertThat(s.wires.last("2>*", Prepare.class).batches()).isEqualTo(voted);
    }

    assertThat(sizes.subList(1, sizes.size())).containsOnly(sizes.get(1));
    s.wires.heal();
    s.depose(48, 1);
    s.finish();
    assertThat(s.view(2)).isEqualTo(49);
  }

  @Test
  void aStaleNewViewGoesOnFromACheckpointOfALaterView() {
    Script tight = new Script(ProtocolKind.PBFT, 1).startAllBut();
    tight.wires.drop("*>012", Prepare.class, Commit.class);
    tight.submit("a b c d e f g h i j", 0);
    tight.wires.drop("*>*", PHASES).drop("*>*", NewView.class).drop("0>1", ViewChange.class);
    tight.depose(0, 1);
    NewView stale = tight.wires.last("1>*", NewView.class);
    tight.wires.heal().drop("*>3", NewView.class, PeerMessage.Complained.class);
    tight.depose(1, 2);
    tight.write(Script.INTERVAL);
    tight.settle();
    long stable = tight.status(0).stored().slot();
    assertThat(tight.status(3).stored()).isEqualTo(tight.status(0).stored());

    tight.sim.replica(3).hearFromAPeer(PeerMessage.ofProtocol(stale));
    tight.settle();

    assertThat(tight.wires.last("3>*", Vote.class))
        .extracting(Vote::view, Vote::batches)
        .containsExactly(1L, Run.of(stable, 10, stale.base()::batchAt));
    assertThat(tight.sim.executed(3)).isEqualTo(stable);
    tight.finish();
  }

  private Run base(int primary) {
    return s.wires.last(primary + ">*", NewView.class).base();
  }
}
