package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Message.CertifiedBundle;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.ConfirmCertificate;
import dev.tagma.internal.minbft.StreamMessage.Commit;
import dev.tagma.internal.minbft.StreamMessage.NewView;
import dev.tagma.internal.minbft.StreamMessage.Vote;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Tests view changes among correct replicas. The primary of view v is replica v mod n. */
class ViewChangeTest {
  @Test
  void anInheritedSlotDoesNotRunBeforeItCommitsInTheNewView() {
    ScriptedCluster s = inheritedByThreeOfFive();
    assertThat(s.status(3).active()).isTrue();
    assertThat(s.finalOrder()).isEmpty();

    s.network.heal().drop("01>*").drop("*>01");
    s.forceViewChange(1, 2, 3, 4);
    s.finish();
  }

  @Test
  void anInheritedSlotThatRanSurvivesAViewChangeWithOnlyOneOfItsVoters() {
    ScriptedCluster s = inheritedByThreeOfFive();
    s.network.heal().drop("*>24");
    s.runBriefly();
    assertThat(s.finalOrder()).isEqualTo("a");

    s.network.heal().drop("01>*").drop("*>01");
    s.forceViewChange(1, 2, 3, 4);

    assertThat(List.of(s.view(4), s.sim.executed(4))).containsExactly(2L, 1L);
    s.finish();
  }

  /**
   * Returns a cluster of five in which view 1 has inherited a slot that has not committed. No
   * replica receives replica 0's PREPARE for the slot. View 1 is built from the evidence of
   * replicas 0, 1 and 2, and only replicas 0, 1 and 3 learn its base.
   */
  private static ScriptedCluster inheritedByThreeOfFive() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 2).start(0, 1, 2, 3, 4);
    s.network
        .drop("0>*", Vote.class)
        .drop("*>0", Commit.class)
        .drop("34>1", ViewChangeEvidence.class)
        .drop("*>24", ViewChangeEvidence.class, ConfirmCertificate.class);
    s.submit("a", 0);
    s.forceViewChange(0, 0);
    return s;
  }

  @Test
  void aLaterViewsHistoryBeatsALongerOneOfAnEarlierView() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.isolate(0);
    s.submit("a1 a2", 0);
    s.forceViewChange(0, 1);
    s.submit("b", 1);

    s.network.heal();
    s.isolate(1);
    s.forceViewChange(1, 2);

    assertThat(s.sim.executed(0)).isEqualTo(1);
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("b");
  }

  @Test
  void evidenceGrowsLinearlyWhileViewsFailAndLongStreamsAreStillRead() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.write(2);
    s.sim.replica(0).kill();
    s.network.drop("*>*", NewView.class);
    List<Integer> sizes = new ArrayList<>();
    for (int view = 0; view <= 30; view++) {
      s.forceViewChange(view, 1);
      sizes.add(s.network.last("2>*", ViewChangeEvidence.class).encode().length);
    }

    assertThat(s.network.sent("*>*", NewView.class)).hasSizeGreaterThan(20);
    assertThat(sizes.get(30) - sizes.get(15)).isPositive().isEqualTo(sizes.get(15) - sizes.get(0));
    s.finish();
  }

  @Test
  void aStaleVoteThatNoLongerChainsLeavesTheEvidenceValid() {
    ScriptedCluster s = ScriptedCluster.withInterval(ProtocolKind.MINBFT, 2).start(0, 1, 2);
    s.isolate(0);
    s.submit("a1 a2 a3", 0);
    s.forceViewChange(0, 1);
    s.submit("b1 b2", 1);
    s.network.heal().drop("*>0", ConfirmCertificate.class).drop("0>*", CertifiedBundle.class);
    s.sim.await("replica 0 has the checkpoint", () -> s.status(0).stored().slot() == 2);

    s.sim.replica(1).kill();
    s.network.heal().drop("*>0", ConfirmCertificate.class);
    s.forceViewChange(1, 2);

    assertThat(s.network
            .last("0>2", ViewChangeEvidence.class)
            .senderStream()
            .highestVote(2)
            .orElseThrow()
            .slot())
        .isEqualTo(3);
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("b1 b2");
  }

  @Test
  void aVoteForABaseThatALaterCheckpointContradictsLeavesTheEvidenceValid() {
    ScriptedCluster s = new ScriptedCluster(
            ProtocolKind.MINBFT, 2, 1, new CheckpointInterval(2, CheckpointInterval.MAX_BYTES))
        .start(0, 1, 2, 3, 4);
    s.network
        .drop("0>*", Vote.class)
        .drop("34>1", ViewChangeEvidence.class)
        .drop("*>234", Confirm.class, ConfirmCertificate.class);
    s.submit("a1 a2 a3", 0);
    s.forceViewChange(0, 0);
    s.network.heal().drop("01>*").drop("*>01");
    s.forceViewChange(1, 2);
    s.submit("b1 b2", 2);
    s.network.heal().drop("*>01", ConfirmCertificate.class);
    s.sim.await("replica 1 has the checkpoint", () -> s.status(1).stored().slot() == 2);

    s.network.drop("24>3", ViewChangeEvidence.class);
    s.forceViewChange(2, 3);

    assertThat(s.network
            .last("1>3", ViewChangeEvidence.class)
            .confirmCertificate()
            .orElseThrow()
            .base()
            .end())
        .isEqualTo(3);
    assertThat(s.status(3).active()).isTrue();
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("b1 b2");
  }

  @Test
  void aReplicaThatLagsByWindowsAndHasUntruncatedVotesCanLeadAView() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.network.drop("2>*");
    s.write(ScriptedCluster.INTERVAL - 2);
    s.isolate(2);
    s.write(2 * ScriptedCluster.WINDOW);
    s.sim.replica(1).kill();
    s.forceViewChange(1, 0);

    s.finish();

    assertThat(s.view(2)).isEqualTo(2);
  }

  @Test
  void aPrimaryThatIsCutOffLeavesFewVotesForLaterViewsToCarry() {
    ScriptedCluster s =
        new ScriptedCluster(ProtocolKind.MINBFT, 1, 1, CheckpointInterval.DEFAULT).startAllBut();
    // One client's requests can be in only a few uncommitted slots at a time, so it takes many
    // clients to reach the primary's limit of 128 uncommitted votes.
    List<ClientId> clients =
        IntStream.range(0, 20).mapToObj(i -> new ClientId("c" + i)).toList();
    ScriptedAdmin admin = new ScriptedAdmin(s);
    SimReconfigurationPlan plan = admin.plan();
    clients.forEach(client -> plan.addClient(client, Caller.Role.READ_WRITE));
    admin.reconfigure(plan);
    IntStream.of(1, 2).forEach(index -> s.sim.replica(index).kill());
    long spent = s.sim.replica(0).counterValuesSpent();

    for (ClientId client : clients) {
      ScriptedSender sender = s.newSender(client);
      for (int i = 0; i < 15; i++) {
        Envelope.Header header = new Envelope.Header(client, new SessionId(1, i), 0, 0);
        Envelope envelope =
            Envelope.sign(header, List.of(s.oracle.issue(null, false, 0)), s.sim.keyring(client));
        sender.sendBytes(new ToReplica.Submit(false, envelope).encode(), 0);
        s.sim.scheduler().runFor(50);
      }
    }

    assertThat(s.sim.replica(0).counterValuesSpent() - spent).isEqualTo(128);
    s.start(1, 2).finish();
    assertThat(s.oracle.commandsExecuted()).isEqualTo(301);
  }

  @Test
  void nobodyVotesInAViewBeforeEnoughHaveConfirmedIt() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.submit("a", 0);
    s.network.drop("*>*", Confirm.class);

    s.forceViewChange(0, 1);

    assertThat(s.network.sent("*>*", Confirm.class)).hasSize(3);
    assertThat(s.network.sent("*>*", Vote.class)).allMatch(vote -> vote.view() == 0);
    s.finish();
  }

  @Test
  void aViewThatWasLeftIsNotEnteredOnItsConfirmCertificate() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.submit("a", 0);
    s.network.drop("*>0", Confirm.class, ConfirmCertificate.class);
    s.forceViewChange(0, 1);
    s.isolate(0);
    s.forceViewChange(1, 0);

    s.sim
        .replica(0)
        .injectFromAPeer(PeerMessage.ofProtocol(s.network.last("1>*", ConfirmCertificate.class)));
    s.runBriefly();

    assertThat(s.network.sent("0>*", Vote.class)).allMatch(vote -> vote.view() == 0);
    s.finish();
  }

  @Test
  void aConfirmCertificateWithoutTheBasesBatchesCausesNoVote() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.network.drop("*>2", PeerMessage.Offer.class);
    s.submit("a", 0);

    s.forceViewChange(0, 1);

    assertThat(s.network.sent("2>*", ConfirmCertificate.class)).isNotEmpty();
    assertThat(s.network.sent("2>*", Confirm.class)).isEmpty();
    assertThat(ByzantineMinBft.streamOf(s, 2, 0))
        .allMatch(each -> each.bundle().highestVotedSlot() == 0);
    s.finish();
  }

  @Test
  void noOneRoundReadIsAnsweredBetweenViewsOrBeforeTheBaseHasRun() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.isolate(2);
    s.submit("a", 0);
    ScriptedSender reader = s.newSender(SimKeys.READER);
    Supplier<Integer> answered = () -> {
      reader.sendBytes(new ToReplica.Read(s.now(), List.of(Bytes.EMPTY)).encode(), 2);
      s.runBriefly();
      return Result.readAll(
              s.network.last("2>c", ToClient.ReadAnswers.class).results().bytes())
          .size();
    };

    s.forceViewChange(0, 2);
    assertThat(answered.get()).as("between views").isZero();
    s.network.heal().drop("*>2", Vote.class);
    s.runBriefly();
    assertThat(s.status(2).active()).isTrue();
    assertThat(answered.get()).as("before the base has run").isZero();
    s.finish();
    assertThat(answered.get()).isEqualTo(1);
  }

  @Test
  void theHighestCheckpointIsChosenBySlotWhateverTheViews() {
    HistorySegment history = new HistorySegment(
        0,
        Digest.of(Bytes.EMPTY),
        Stream.of("a", "b", "c").map(name -> Digest.of(Bytes.utf8(name))).toList());
    HistorySegment stale = new HistorySegment(1, history.hashAt(1), List.of());

    HistorySegment base = NewViewSelector.selectBase(List.of(
        new NewViewSelector.ReportedHistory(7, stale),
        new NewViewSelector.ReportedHistory(0, history.above(2))));

    assertThat(base.encode()).isEqualTo(history.above(2).encode());
  }

  @Test
  void theOnlySurvivingVoterForASlotReportsItAfterARestart() {
    ScriptedCluster s = new ScriptedCluster(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.isolate(1);
    s.submit("a b", 0);
    s.sim.replica(0).kill();
    s.sim.replica(2).cutPower();
    s.start(2).network.heal();

    s.forceViewChange(0, 1);

    assertThat(List.of(s.view(1), s.sim.executed(1))).containsExactly(1L, 2L);
  }
}
