package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Header.NewView;
import dev.tagma.internal.minbft.Header.Prepare;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.Claim;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.ForwardingHost;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** A replica lies in or around a view change. Replica v mod 3 leads view v. */
class FaultyViewChangeTest {
  @Test
  void aVoteCastAfterAViewChangeIsVoid() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    s.wires.drop("0>2").drop("2>0");
    s.submit("a", 0);

    Evidence empty = liar.viewChange(1);
    liar.commit();
    liar.sendStream(0);
    s.settle();
    assertThat(s.order()).isEmpty();

    liar.lead(empty, 2);
    liar.propose("b", 2);
    s.wires.heal();
    s.sim.awaitAgreement();
    assertThat(s.order()).isEqualTo("b");
  }

  @Test
  void noEvidenceIsFetchedForANewViewThatNamesTooMuch() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    liar.viewChange(1);
    s.depose(0, 0, 2);
    liar.certify(new NewView(
        1, Stream.of("a", "b", "c").map(name -> Digest.of(Bytes.utf8(name))).toList()));
    liar.sendStream(0, 2);
    s.settle();
    assertThat(s.wires.sent("*>*", Message.WantEvidence.class)).isEmpty();
  }

  @Test
  void evidenceThatRepeatsABundleIsIgnoredBeforeItsUisAreChecked() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1);
    s.write(1);
    Evidence truth = new Faulty(s, 2).viewChange(1);
    assertThat(BaseChoice.judge(s.cluster(), truth).view()).isZero();
    Evidence padded = new Evidence(
        truth.sender(),
        1,
        truth.checkpoint(),
        truth.own(),
        truth.voted(),
        new Evidence.Excerpt(
            Optional.empty(), Collections.nCopies(2, truth.primary().bundles().get(0))));
    assertThatThrownBy(() -> BaseChoice.judge(s.cluster(), padded))
        .hasMessage("it shows a stream with a gap");
  }

  @Test
  void aVoteForALaterSlotNeverRunsItWithoutTheEarlier() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0);
    Faulty liar = new Faulty(s, 1);
    s.submit("a b", 0);
    Digest onlyB =
        Position.extend(s.cluster().digest(), s.wires.last("0>*", Prepare.class).batch());

    liar.send(liar.certify(new Commit(new Position(0, 1, onlyB))), 0);
    s.settle();
    assertThat(s.order()).isEmpty();
    liar.send(liar.commit(), 0);
    s.settle();
    assertThat(s.order()).isEqualTo("a b");
  }

  @Test
  void aCheckpointCannotHideALaterVote() {
    assertThatALiarCannotHideB(
        (proof, truth) -> new Evidence.Excerpt(Optional.of(proof), List.of(last(truth))));
  }

  @Test
  void evidenceCannotEndBeforeItsViewChange() {
    assertThatALiarCannotHideB(
        (proof, truth) -> new Evidence.Excerpt(Optional.empty(), truth.subList(0, 1)));
  }

  /**
   * The primary commits a and b with replica 2, which makes a's checkpoint stable. Then it shows
   * replica 1 only a.
   */
  private static void assertThatALiarCannotHideB(
      BiFunction<Proof, List<Certified>, Evidence.Excerpt> shown) {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 1).start(1, 2);
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("1>2").drop("2>1");
    liar.propose("a b", 2);
    Checkpoint theirs = s.wires.last("2>*", Checkpoint.class);
    Proof proof =
        new Proof(List.of(theirs, liar.checkpoint(theirs.claim().snapshot(), 2L, 0L, 0L)));
    Evidence truth = liar.viewChange(1);
    s.depose(0, 1);

    liar.send(
        new Evidence(
            truth.sender(),
            1,
            Optional.of(proof),
            shown.apply(proof, truth.own().bundles()),
            Optional.empty(),
            Evidence.Excerpt.NONE),
        1);
    s.settle();

    assertThat(s.wires.sent("1>*", NewView.class)).isEmpty();
    s.finish();
    assertThat(s.order()).isEqualTo("a b");
  }

  @Test
  void aMarkAboveTheShownCheckpointCannotHideVotes() {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 2).start(1, 2);
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("1>2").drop("2>1");
    liar.propose("a b", 2);
    Evidence truth = liar.viewChange(1, Optional.of(liar.echoCheckpoint(2)));
    s.depose(0, 1);

    liar.send(
        new Evidence(
            truth.sender(),
            1,
            Optional.empty(),
            truth.own(),
            Optional.empty(),
            Evidence.Excerpt.NONE),
        1);
    s.settle();

    assertThat(s.wires.sent("1>*", NewView.class)).isEmpty();
    s.finish();
  }

  @Test
  void aLogWithABadSignatureNeitherRunsNorBlocksTheViewChange() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(1, 2);
    Faulty liar = new Faulty(s, 0);
    Batch forged = s.forgedBatch();
    liar.prepare(forged);
    s.wires.drop("2>1", Evidence.class);
    s.depose(0, 1);

    liar.send(liar.viewChange(1), 1);
    liar.offer(forged, 1);
    s.settle();

    assertThat(s.wires.sent("1>*", NewView.class)).isEmpty();
    s.finish();
    assertThat(s.view(2)).isEqualTo(1);
  }

  @Test
  void aLogWithATimeInTheFutureDoesNotCount() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(1, 2);
    Faulty liar = new Faulty(s, 0);
    liar.propose(s.batch(s.now() + 3_600_000), 1);
    s.wires.drop("2>1", Evidence.class);
    s.depose(0, 1);

    liar.send(liar.viewChange(1), 1);
    s.settle();

    assertThat(s.wires.sent("1>*", NewView.class)).isEmpty();
    s.finish();
    assertThat(s.order()).isEmpty();
  }

  @Test
  void preparesFarPastTheWindowAreNotInherited() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(1, 2);
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("2>1", Evidence.class);
    for (int slot = 0; slot < 3 * Script.WINDOW; slot++) {
      Batch batch = s.batch();
      liar.prepare(batch);
      liar.offer(batch, 1);
    }
    s.depose(0, 1);

    liar.send(liar.viewChange(1), 1);
    s.settle();

    assertThat(s.sim.replica(1).disk().bytes()).isLessThan(2_000);
    s.finish();
    assertThat(s.order()).isEmpty();
  }

  @Test
  void aReplicaThatResumedPastTheFirstNewViewConfirmsNoSecond() {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 2).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    s.wires.drop("0>2").drop("2>0");
    s.submit("x", 0);
    s.depose(0, 0);
    Evidence own = liar.viewChange(1);
    liar.lead(own, 2);
    liar.propose("a b", 2);
    liar.send(liar.echoCheckpoint(2), 0);
    s.settle();

    liar.newView(List.of(own, s.wires.last("0>1", Evidence.class)), 0);

    assertThat(s.wires.last("0>*", Progress.class).checked().get(1))
        .as("it has read the second")
        .isEqualTo(5);
    assertThat(s.wires.sent("0>*", Confirm.class)).isEmpty();
    s.wires.heal();
    s.sim.awaitAgreement();
    assertThat(s.order()).isEqualTo("a b");
  }

  @Test
  void aNewViewThatNamesOneReplicaTwiceIsNotConfirmed() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    s.submit("a", 0);
    s.depose(0, 0);
    Evidence empty = liar.viewChange(1);

    liar.newView(List.of(empty, empty), 0, 2);

    assertThat(s.wires.sent("*>*", Confirm.class)).isEmpty();
  }

  @Test
  void aProofOfALaterViewDoesNotVoidAVoteInEvidence() {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 2).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    s.wires.drop("0>2").drop("2>0");
    s.submit("a b c", 0);
    liar.send(liar.commit(), 0);
    liar.lead(liar.viewChange(1), 0);
    Proof proof = liar.echoCheckpoint(0);
    assertThat(List.of(proof.view(), proof.snapshot().slot())).containsExactly(1L, 2L);
    s.depose(1, 2);

    liar.send(liar.viewChange(2, Optional.of(proof)), 2);
    s.wires.sent("0>1", PeerMessage.Offer.class).forEach(offer -> liar.offer(offer.batch(), 2));
    s.settle();

    assertThat(s.wires.last("2>*", Confirm.class).base().slot()).isEqualTo(3);
    s.finish();
  }

  @Test
  void aVoteBelowItsViewsBaseOutranksNothing() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1);
    Faulty liar = new Faulty(s, 2);
    s.submit("a b", 0);
    s.depose(0, 1);
    Confirmed view1 = s.wires.last("1>*", Confirmed.class);
    liar.certify(new Commit(new Position(1, 1, view1.base().hashAt(1))));
    Evidence own = liar.viewChange(2);
    s.depose(1, 1);

    liar.newView(
        List.of(
            new Evidence(
                own.sender(),
                2,
                Optional.empty(),
                own.own(),
                Optional.of(view1),
                Evidence.Excerpt.NONE),
            s.wires.last("1>2", Evidence.class)),
        0,
        1);

    assertThat(s.wires.sent("*>*", Confirm.class))
        .allMatch(confirm -> confirm.base().view() == 1);
    s.depose(2, 1);
    s.finish();
    assertThat(s.order()).isEqualTo("a b");
  }

  @Test
  void aJudgeWithTheWholeStreamAndOneWhoResumedItComputeOneBase() {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 1).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    s.submit("a", 0);
    s.wires.drop("0>2").drop("2>0");
    s.submit("b", 0);
    liar.lead(liar.viewChange(1), 2);
    Proof pastItsViewChange = liar.echoCheckpoint(2);
    liar.send(liar.commit(), 2);
    s.depose(1, 2);

    liar.send(liar.viewChange(2, Optional.of(pastItsViewChange)), 2);
    liar.offer(s.wires.last("0>1", PeerMessage.Offer.class).batch(), 2);
    s.settle();
    s.finish();

    Position base = s.wires.last("2>*", Confirm.class).base();
    assertThat(s.wires.last("0>*", Confirm.class).base()).isEqualTo(base);
    assertThat(base.slot()).isEqualTo(2);
  }

  @Test
  void aLowCheckpointOfAHighViewDisplacesNoHigherOne() {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 1).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    s.submit("a", 0);
    Snapshot low = s.wires.last("2>*", Checkpoint.class).claim().snapshot();
    s.submit("b", 0);
    s.isolate(2);

    // As a correct laggard in view 1 and the liar would sign it.
    liar.send(
        new Proof(Stream.of(new ReplicaId(1), new ReplicaId(2))
            .map(id ->
                new Claim(id, 1, low, List.of(0L, 0L, 0L)).sign(s.sim.keys().keyring(id)))
            .toList()),
        0);
    s.settle();

    assertThat(s.view(0)).isEqualTo(1);
    assertThat(s.wires.last("0>*", Progress.class).stable()).isEqualTo(2);
  }

  @Test
  void highMarksWithAWrongRootSpoilNobodysEvidence() {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 2).start(0, 2);
    Faulty liar = new Faulty(s, 1);
    s.submit("a b c", 0);
    Snapshot real = s.wires.last("0>*", Checkpoint.class).claim().snapshot();
    liar.send(
        liar.checkpoint(new Snapshot(2, real.history(), real.history()), 99L, 99L, 99L), 0, 2);

    s.depose(1, 0);
    s.finish();

    assertThat(s.view(0)).isEqualTo(2);
    assertThat(s.order()).isEqualTo("a b c");
  }

  @Test
  void aClonedCounterRaisesTheAlarmAndTheReplicaGoesOnVoting() {
    Script s = new Script(ProtocolKind.MINBFT, 1);
    List<String> alarms = new ArrayList<>();
    s.sim.replica(1).software().wrapHost(host -> new ForwardingHost(host) {
      @Override
      public void alarm(String alarm, List<Encodable> evidence) {
        alarms.add(alarm + ": " + Set.copyOf(evidence).size());
      }
    });
    s.start(1, 2).isolate(2);
    Faulty liar = new Faulty(s, 0);
    Faulty clone = new Faulty(s, 0);

    liar.propose("a", 1);
    liar.send(clone.prepare(s.batch()), 1);
    s.settle();
    liar.propose("b", 1);

    assertThat(s.order()).isEqualTo("a b");
    assertThat(alarms)
        .singleElement()
        .asString()
        .contains("replica 0 has certified two messages as number 1")
        .endsWith(": 2");
  }

  private static <T> T last(List<T> all) {
    return all.get(all.size() - 1);
  }
}
