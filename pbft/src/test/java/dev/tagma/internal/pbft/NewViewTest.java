package dev.tagma.internal.pbft;

import static dev.tagma.internal.pbft.ByzantinePbft.PHASES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Prepare;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * Tests which batches a PBFT view change keeps. In most of these tests replica 0, which leads every
 * fourth view, is Byzantine.
 */
class NewViewTest {
  private final ScriptedCluster s =
      new ScriptedCluster(ProtocolKind.PBFT, 1, 1, CheckpointInterval.DEFAULT).startAllBut();

  @Test
  void whatCommittedAtOneReplicaOutlastsTwoViewsThatAreBuiltWithoutIt() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    BatchRange a = byzantine.commitOnlyAtReplica1(s.batch("a"));
    s.network.drop("*>*", PHASES);

    byzantine.changeViewWithout(byzantine.viewChangeClaiming(2, 0, a), 1);
    byzantine.changeViewWithout(byzantine.emptyViewChange(3), 1);

    assertThat(base(3)).isEqualTo(a);
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("a");
  }

  @Test
  void aReplicaThatJoinedAViewOnItsNewViewStillReportsWhatHadPrepared() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    BatchRange a = byzantine.commitOnlyAtReplica1(s.batch("a"));
    s.network.drop("*>*", PHASES).drop("*>2", PeerMessage.Complained.class);
    byzantine.changeViewWithout(byzantine.viewChangeClaiming(1, 0, a), 2);
    assertThat(s.view(2)).isOne();

    s.network.heal().drop("*>*", PHASES);
    byzantine.changeViewWithout(byzantine.emptyViewChange(2), 1);

    assertThat(base(2)).isEqualTo(a);
  }

  @Test
  void aPrimaryWaitsForAFourthViewChangeWhenAByzantineReplicaContradictsWhatPrepared() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    BatchRange a = byzantine.commitOnlyAtReplica1(s.batch("a"));
    s.network.drop("*>*", PHASES);
    Batch x = s.batch("x");
    byzantine.offer(x, 3);

    byzantine.changeViewWithout(
        byzantine.viewChangeClaiming(3, 2, ByzantinePbft.range(1, List.of(x))), 1);
    assertThat(s.network.sent("3>*", NewView.class)).isEmpty();

    s.finish();
    assertThat(base(3)).isEqualTo(a);
  }

  @Test
  void aNewViewThatOmitsNullsOrReplacesACommittedBatchIsRefused() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    BatchRange a = byzantine.commitOnlyAtReplica1(s.batch("a"));
    Batch x = s.batch("x");
    BatchRange other = ByzantinePbft.range(1, List.of(x));
    List<ViewChange> viewChanges =
        byzantine.gatherViewChanges(byzantine.viewChangeClaiming(4, 3, other), 1, 2, 3);

    for (BatchRange base : List.of(
        BatchRange.NONE,
        new BatchRange(1, List.of()),
        ByzantinePbft.range(1, List.of(Batch.NULL)),
        other)) {
      byzantine.offer(x, 3);
      byzantine.sendNewView(base, viewChanges, 3);
      assertThat(s.status(3).active()).as("active on %s", base).isFalse();
    }

    byzantine.sendNewView(a, viewChanges, 3);
    assertThat(s.status(3).active()).isTrue();
  }

  @Test
  void aNewViewWithTooFewViewChangesOfItsViewIsRefused() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    ViewChange old =
        byzantine.gatherViewChanges(byzantine.emptyViewChange(4), 2).get(1);
    List<ViewChange> two = byzantine.gatherViewChanges(byzantine.emptyViewChange(8), 3);

    for (List<ViewChange> viewChanges : List.of(
        two, List.of(two.get(0), two.get(1), two.get(1)), List.of(two.get(0), two.get(1), old))) {
      byzantine.sendNewView(BatchRange.NONE, viewChanges, 3);
      assertThat(s.status(3).active()).isFalse();
    }
  }

  @Test
  void aPreparedBatchIsKeptAfterACommittedBatchWithALaterTime() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    byzantine.prepareOnlyAtReplica2(List.of(s.batch("x"), s.batch("a")));
    s.isolate(2);
    byzantine.changeViewWithout(byzantine.emptyViewChange(1), 2);
    s.network.heal();
    s.isolate(2);
    s.submit("b", 1);
    byzantine.echoVotes(1, 1, 1, 3);

    s.complain(1, 1, 2, 3);
    s.finish();

    assertThat(s.finalOrder()).isEqualTo("b a");
    assertThat(s.status(2).rollbacks()).isOne();
  }

  @Test
  void aTentativeReplyIsNotRepeatedInAViewWhereItsSlotHasNotPrepared() {
    s.openSessions("w");
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    BatchRange w = byzantine.prepareOnlyAtReplica2(List.of(s.call("w")));
    s.network.heal().drop("*>*", PHASES).drop("c>13");
    s.forceViewChange(1, 2);
    assertThat(base(2).batchAt(w.end())).isEqualTo(w.batchAt(w.end()));
    s.network.clearRecorded();

    s.sim.await(
        "the client has retried",
        () -> !s.network.sent("c>2", ToReplica.Submit.class).isEmpty());
    s.runBriefly();

    assertThat(s.sim.executed(2)).isEqualTo(w.end());
    assertThat(s.network.sent("2>c", ToClient.Reply.class)).isEmpty();
    s.finish();
  }

  @Test
  void tentativeRepliesOfDifferentViewsDoNotCompleteACall() {
    s.openSessions("w");
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    Batch w = s.call("w");
    byzantine.prepareOnlyAtReplica2(List.of(w));
    s.network.heal().drop("c>*").drop("3>1", PHASES);
    s.isolate(2);
    List<ViewChange> viewChanges = byzantine.gatherViewChanges(byzantine.emptyViewChange(4), 1, 3);
    BatchRange base = new NewViewSelector(s.cluster(), viewChanges)
        .selectBase((slot, batch) -> true)
        .orElseThrow();
    byzantine.sendNewView(base, viewChanges, 1, 3);
    byzantine.vote(4, List.of(w), 1, 3);
    ToClient.Reply later = s.network.last("3>c", ToClient.Reply.class);

    byzantine.echoReplies(3);

    assertThat(s.network.last("2>c", ToClient.Reply.class).results()).isEqualTo(later.results());
    assertThat(later.position().view()).isEqualTo(4);
    assertThat(later.position().slot()).isEqualTo(byzantine.firstSlot);
    assertThat(s.completed("w")).isFalse();
  }

  @Test
  void viewChangesDoNotGrowOverManyFailedViewsAndALaterViewStillStarts() {
    ByzantinePbft byzantine = new ByzantinePbft(s, 0);
    s.network.drop("123>*", PHASES).drop("123>*", NewView.class);
    List<Integer> sizes = new ArrayList<>();
    for (long view = 4; view <= 48; view += 4) {
      List<ViewChange> viewChanges =
          byzantine.gatherViewChanges(byzantine.emptyViewChange(view), 2, 3);
      sizes.add(viewChanges.get(1).encode().length);
      byzantine.sendNewView(BatchRange.NONE, viewChanges, 2);
      BatchRange voted = byzantine.vote(view, List.of(s.batch()), 2);
      assertThat(s.network.last("2>*", Prepare.class).batches()).isEqualTo(voted);
    }

    assertThat(sizes.subList(1, sizes.size())).containsOnly(sizes.get(1));
    s.network.heal();
    s.forceViewChange(48, 1);
    s.finish();
    assertThat(s.view(2)).isEqualTo(49);
  }

  @Test
  void aStaleNewViewIsInstalledOnlyAboveAStableCheckpointOfALaterView() {
    ScriptedCluster shortInterval = new ScriptedCluster(ProtocolKind.PBFT, 1).startAllBut();
    shortInterval.network.drop("*>012", Prepare.class, Commit.class);
    shortInterval.submit("a b c d e f g h i j", 0);
    shortInterval
        .network
        .drop("*>*", PHASES)
        .drop("*>*", NewView.class)
        .drop("0>1", ViewChange.class);
    shortInterval.forceViewChange(0, 1);
    NewView stale = shortInterval.network.last("1>*", NewView.class);
    shortInterval.network.heal().drop("*>3", NewView.class, PeerMessage.Complained.class);
    shortInterval.forceViewChange(1, 2);
    shortInterval.write(ScriptedCluster.INTERVAL);
    shortInterval.runBriefly();
    long stable = shortInterval.status(0).stored().slot();
    assertThat(shortInterval.status(3).stored())
        .isEqualTo(shortInterval.status(0).stored());

    shortInterval.sim.replica(3).injectFromAPeer(PeerMessage.ofProtocol(stale));
    shortInterval.runBriefly();

    assertThat(shortInterval.network.last("3>*", Vote.class))
        .extracting(Vote::view, Vote::batches)
        .containsExactly(1L, BatchRange.of(stable, 10, stale.base()::batchAt));
    assertThat(shortInterval.sim.executed(3)).isEqualTo(stable);
    shortInterval.finish();
  }

  /** Returns the base in the last NEW-VIEW that a replica has sent. */
  private BatchRange base(int primary) {
    return s.network.last(primary + ">*", NewView.class).base();
  }
}
