package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Checkpoint;
import dev.tagma.internal.minbft.Message.CheckpointCertificate;
import dev.tagma.internal.minbft.Message.CheckpointStatement;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.Message.Progress;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.NewView;
import dev.tagma.internal.minbft.StreamMessage.Prepare;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.protocol.ForwardingReports;
import dev.tagma.internal.sim.protocol.Hosts;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Tests with a Byzantine replica in or around a view change. The primary of view v is replica v mod
 * 3.
 */
class FaultyViewChangeTest {
  @Test
  void aVoteCastAfterAViewChangeIsVoid() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.network.drop("0>2").drop("2>0");
    s.submit("a", 0);

    ViewChangeEvidence empty = byzantine.viewChange(1);
    byzantine.commit();
    byzantine.sendStream(0);
    s.runBriefly();
    assertThat(s.finalOrder()).isEmpty();

    byzantine.startViewAsPrimary(empty, 2);
    byzantine.propose("b", 2);
    s.network.heal();
    s.sim.awaitAgreement();
    assertThat(s.finalOrder()).isEqualTo("b");
  }

  @Test
  void noEvidenceIsFetchedForANewViewThatNamesMoreThanAQuorum() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    byzantine.viewChange(1);
    s.forceViewChange(0, 0, 2);
    byzantine.certify(new NewView(
        1, Stream.of("a", "b", "c").map(name -> Digest.of(Bytes.utf8(name))).toList()));
    byzantine.sendStream(0, 2);
    s.runBriefly();
    assertThat(s.network.sent("*>*", Message.WantEvidence.class)).isEmpty();
  }

  @Test
  void evidenceThatRepeatsABundleIsIgnoredBeforeItsUsigCertificatesAreVerified() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1);
    s.write(1);
    ViewChangeEvidence truthful = new ByzantineMinBft(s, 2).viewChange(1);
    assertThat(NewViewSelector.validate(s.cluster(), truthful).view()).isZero();
    ViewChangeEvidence padded = new ViewChangeEvidence(
        truthful.sender(),
        1,
        truthful.checkpoint(),
        truthful.senderStream(),
        truthful.confirmCertificate(),
        new ViewChangeEvidence.StreamExcerpt(
            Optional.empty(),
            Collections.nCopies(2, truthful.primaryStream().bundles().get(0))));
    assertThatThrownBy(() -> NewViewSelector.validate(s.cluster(), padded))
        .hasMessage("it shows a stream with a gap");
  }

  @Test
  void aVoteForALaterSlotNeverRunsItWithoutTheEarlier() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.submit("a b", 0);
    Digest onlyB = Position.extend(
        s.cluster().digest(), s.network.last("0>*", Prepare.class).batch());

    byzantine.send(byzantine.certify(new Commit(new Position(0, 1, onlyB))), 0);
    s.runBriefly();
    assertThat(s.finalOrder()).isEmpty();
    byzantine.send(byzantine.commit(), 0);
    s.runBriefly();
    assertThat(s.finalOrder()).isEqualTo("a b");
  }

  @Test
  void aCheckpointCannotHideALaterVote() {
    assertThatThePrimaryCannotHideItsSecondVote((certificate, truthful) ->
        new ViewChangeEvidence.StreamExcerpt(Optional.of(certificate), List.of(last(truthful))));
  }

  @Test
  void evidenceCannotEndBeforeItsViewChange() {
    assertThatThePrimaryCannotHideItsSecondVote((certificate, truthful) ->
        new ViewChangeEvidence.StreamExcerpt(Optional.empty(), truthful.subList(0, 1)));
  }

  /**
   * Runs an attack that must fail. The Byzantine primary commits the commands a and b with replica
   * 2, and forms a checkpoint certificate for a's slot. It then sends the next primary, replica 1,
   * evidence that reports only a.
   *
   * @param forgeExcerpt builds the forged excerpt of the primary's stream, from that certificate
   *     and the true stream
   */
  private static void assertThatThePrimaryCannotHideItsSecondVote(
      BiFunction<CheckpointCertificate, List<CertifiedBundle>, ViewChangeEvidence.StreamExcerpt>
          forgeExcerpt) {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 1).start(1, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    s.network.drop("1>2").drop("2>1");
    byzantine.propose("a b", 2);
    Checkpoint theirs = s.network.last("2>*", Checkpoint.class);
    CheckpointCertificate certificate = new CheckpointCertificate(
        List.of(theirs, byzantine.checkpoint(theirs.statement().checkpointId(), 2L, 0L, 0L)));
    ViewChangeEvidence truthful = byzantine.viewChange(1);
    s.forceViewChange(0, 1);

    byzantine.send(
        new ViewChangeEvidence(
            truthful.sender(),
            1,
            Optional.of(certificate),
            forgeExcerpt.apply(certificate, truthful.senderStream().bundles()),
            Optional.empty(),
            ViewChangeEvidence.StreamExcerpt.NONE),
        1);
    s.runBriefly();

    assertThat(s.network.sent("1>*", NewView.class)).isEmpty();
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("a b");
  }

  @Test
  void aTruncationPointAboveTheReportedCheckpointCannotHideVotes() {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 2).start(1, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    s.network.drop("1>2").drop("2>1");
    byzantine.propose("a b", 2);
    ViewChangeEvidence truthful = byzantine.viewChange(1, Optional.of(byzantine.echoCheckpoint(2)));
    s.forceViewChange(0, 1);

    byzantine.send(
        new ViewChangeEvidence(
            truthful.sender(),
            1,
            Optional.empty(),
            truthful.senderStream(),
            Optional.empty(),
            ViewChangeEvidence.StreamExcerpt.NONE),
        1);
    s.runBriefly();

    assertThat(s.network.sent("1>*", NewView.class)).isEmpty();
    s.finish();
  }

  @Test
  void aReportedHistoryWithABadSignatureNeitherRunsNorBlocksTheViewChange() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(1, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    Batch forged = s.forgedBatch();
    byzantine.prepare(forged);
    s.network.drop("2>1", ViewChangeEvidence.class);
    s.forceViewChange(0, 1);

    byzantine.send(byzantine.viewChange(1), 1);
    byzantine.offer(forged, 1);
    s.runBriefly();

    assertThat(s.network.sent("1>*", NewView.class)).isEmpty();
    s.finish();
    assertThat(s.view(2)).isEqualTo(1);
  }

  @Test
  void aReportedHistoryWithATimeInTheFutureDoesNotCount() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(1, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    byzantine.propose(s.batch(s.now() + 3_600_000), 1);
    s.network.drop("2>1", ViewChangeEvidence.class);
    s.forceViewChange(0, 1);

    byzantine.send(byzantine.viewChange(1), 1);
    s.runBriefly();

    assertThat(s.network.sent("1>*", NewView.class)).isEmpty();
    s.finish();
    assertThat(s.finalOrder()).isEmpty();
  }

  @Test
  void preparesFarPastTheWindowAreNotInherited() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(1, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    s.network.drop("2>1", ViewChangeEvidence.class);
    for (int slot = 0; slot < 3 * ScriptedCluster.WINDOW; slot++) {
      Batch batch = s.batch();
      byzantine.prepare(batch);
      byzantine.offer(batch, 1);
    }
    s.forceViewChange(0, 1);

    byzantine.send(byzantine.viewChange(1), 1);
    s.runBriefly();

    assertThat(s.sim.replica(1).disk().bytes()).isLessThan(2_000);
    s.finish();
    assertThat(s.finalOrder()).isEmpty();
  }

  @Test
  void aReplicaThatResumedPastTheFirstNewViewConfirmsNoSecond() {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 2).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.network.drop("0>2").drop("2>0");
    s.submit("x", 0);
    s.forceViewChange(0, 0);
    ViewChangeEvidence own = byzantine.viewChange(1);
    byzantine.startViewAsPrimary(own, 2);
    byzantine.propose("a b", 2);
    byzantine.send(byzantine.echoCheckpoint(2), 0);
    s.runBriefly();

    byzantine.newView(List.of(own, s.network.last("0>1", ViewChangeEvidence.class)), 0);

    assertThat(s.network.last("0>*", Progress.class).checkedUpTo().get(1))
        .as("replica 0 has delivered the second NEW-VIEW")
        .isEqualTo(5);
    assertThat(s.network.sent("0>*", Confirm.class)).isEmpty();
    s.network.heal();
    s.sim.awaitAgreement();
    assertThat(s.finalOrder()).isEqualTo("a b");
  }

  @Test
  void aNewViewThatNamesOneReplicaTwiceIsNotConfirmed() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.submit("a", 0);
    s.forceViewChange(0, 0);
    ViewChangeEvidence empty = byzantine.viewChange(1);

    byzantine.newView(List.of(empty, empty), 0, 2);

    assertThat(s.network.sent("*>*", Confirm.class)).isEmpty();
  }

  @Test
  void aCheckpointCertificateOfALaterViewDoesNotVoidAVoteInEvidence() {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 2).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.network.drop("0>2").drop("2>0");
    s.submit("a b c", 0);
    byzantine.send(byzantine.commit(), 0);
    byzantine.startViewAsPrimary(byzantine.viewChange(1), 0);
    CheckpointCertificate certificate = byzantine.echoCheckpoint(0);
    assertThat(List.of(certificate.view(), certificate.checkpointId().slot()))
        .containsExactly(1L, 2L);
    s.forceViewChange(1, 2);

    byzantine.send(byzantine.viewChange(2, Optional.of(certificate)), 2);
    s.network
        .sent("0>1", PeerMessage.Offer.class)
        .forEach(offer -> byzantine.offer(offer.batch(), 2));
    s.runBriefly();

    assertThat(s.network.last("2>*", Confirm.class).base().slot()).isEqualTo(3);
    s.finish();
  }

  @Test
  void aVoteBelowItsViewsBaseOutranksNothing() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 2);
    s.submit("a b", 0);
    s.forceViewChange(0, 1);
    ConfirmCertificate view1 = s.network.last("1>*", ConfirmCertificate.class);
    byzantine.certify(new Commit(new Position(1, 1, view1.base().hashAt(1))));
    ViewChangeEvidence own = byzantine.viewChange(2);
    s.forceViewChange(1, 1);

    byzantine.newView(
        List.of(
            new ViewChangeEvidence(
                own.sender(),
                2,
                Optional.empty(),
                own.senderStream(),
                Optional.of(view1),
                ViewChangeEvidence.StreamExcerpt.NONE),
            s.network.last("1>2", ViewChangeEvidence.class)),
        0,
        1);

    assertThat(s.network.sent("*>*", Confirm.class))
        .allMatch(confirm -> confirm.base().view() == 1);
    s.forceViewChange(2, 1);
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("a b");
  }

  @Test
  void aReplicaWithTheWholeStreamAndOneThatResumedItComputeTheSameBase() {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 1).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.submit("a", 0);
    s.network.drop("0>2").drop("2>0");
    s.submit("b", 0);
    byzantine.startViewAsPrimary(byzantine.viewChange(1), 2);
    CheckpointCertificate pastItsViewChange = byzantine.echoCheckpoint(2);
    byzantine.send(byzantine.commit(), 2);
    s.forceViewChange(1, 2);

    byzantine.send(byzantine.viewChange(2, Optional.of(pastItsViewChange)), 2);
    byzantine.offer(s.network.last("0>1", PeerMessage.Offer.class).batch(), 2);
    s.runBriefly();
    s.finish();

    Position base = s.network.last("2>*", Confirm.class).base();
    assertThat(s.network.last("0>*", Confirm.class).base()).isEqualTo(base);
    assertThat(base.slot()).isEqualTo(2);
  }

  @Test
  void aLowCheckpointOfAHighViewDisplacesNoHigherOne() {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 1).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.submit("a", 0);
    CheckpointId low = s.network.last("2>*", Checkpoint.class).statement().checkpointId();
    s.submit("b", 0);
    s.isolate(2);

    // A certificate of view 1 for the older checkpoint, as the Byzantine replica and a correct
    // lagging replica could sign it.
    byzantine.send(
        new CheckpointCertificate(Stream.of(new ReplicaId(1), new ReplicaId(2))
            .map(id -> new CheckpointStatement(id, 1, low, List.of(0L, 0L, 0L))
                .sign(s.sim.keys().keyring(id)))
            .toList()),
        0);
    s.runBriefly();

    assertThat(s.view(0)).isEqualTo(1);
    assertThat(s.network.last("0>*", Progress.class).stableSlot()).isEqualTo(2);
  }

  @Test
  void highTruncationPointsWithAWrongRootInvalidateNobodysEvidence() {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 2).start(0, 2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 1);
    s.submit("a b c", 0);
    CheckpointId real = s.network.last("0>*", Checkpoint.class).statement().checkpointId();
    byzantine.send(
        byzantine.checkpoint(new CheckpointId(2, real.history(), real.history()), 99L, 99L, 99L),
        0,
        2);

    s.forceViewChange(1, 0);
    s.finish();

    assertThat(s.view(0)).isEqualTo(2);
    assertThat(s.finalOrder()).isEqualTo("a b c");
  }

  @Test
  void aClonedCounterRaisesTheAlarmAndTheReplicaGoesOnVoting() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1);
    List<String> alarms = new ArrayList<>();
    s.sim
        .replica(1)
        .build()
        .wrapHost(host -> Hosts.withReports(host, new ForwardingReports(host.reports()) {
          @Override
          public void raiseAlarm(String alarm, List<Encodable> evidence) {
            alarms.add(alarm + ": " + Set.copyOf(evidence).size());
          }
        }));
    s.start(1, 2).isolate(2);
    ByzantineMinBft byzantine = new ByzantineMinBft(s, 0);
    ByzantineMinBft clone = new ByzantineMinBft(s, 0);

    byzantine.propose("a", 1);
    byzantine.send(clone.prepare(s.batch()), 1);
    s.runBriefly();
    byzantine.propose("b", 1);

    assertThat(s.finalOrder()).isEqualTo("a b");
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
