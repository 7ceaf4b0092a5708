package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.minbft.Header.Commit;
import dev.tagma.internal.minbft.Header.NewView;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Confirm;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.Plan;
import dev.tagma.internal.sim.SimKeys;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** View changes among correct replicas. Replica v mod n leads view v. */
class ViewChangeTest {
  @Test
  void anInheritedSlotDoesNotRunBeforeItCommitsInTheNewView() {
    Script s = inheritedByThreeOfFive();
    assertThat(s.status(3).active()).isTrue();
    assertThat(s.order()).isEmpty();

    s.wires.heal().drop("01>*").drop("*>01");
    s.depose(1, 2, 3, 4);
    s.finish();
  }

  @Test
  void anInheritedSlotThatRanSurvivesAViewWithOneWitnessOfIt() {
    Script s = inheritedByThreeOfFive();
    s.wires.heal().drop("*>24");
    s.settle();
    assertThat(s.order()).isEqualTo("a");

    s.wires.heal().drop("01>*").drop("*>01");
    s.depose(1, 2, 3, 4);

    assertThat(List.of(s.view(4), s.sim.executed(4))).containsExactly(2L, 1L);
    s.finish();
  }

  /**
   * Nobody receives replica 0's PREPARE. View 1 is built from 0, 1 and 2, and only 0, 1 and 3 learn
   * its base.
   */
  private static Script inheritedByThreeOfFive() {
    Script s = new Script(ProtocolKind.MINBFT, 2).start(0, 1, 2, 3, 4);
    s.wires
        .drop("0>*", Vote.class)
        .drop("*>0", Commit.class)
        .drop("34>1", Evidence.class)
        .drop("*>24", Evidence.class, Confirmed.class);
    s.submit("a", 0);
    s.depose(0, 0);
    return s;
  }

  @Test
  void aLaterViewsLogBeatsALongerOneOfAnEarlierView() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.isolate(0);
    s.submit("a1 a2", 0);
    s.depose(0, 1);
    s.submit("b", 1);

    s.wires.heal();
    s.isolate(1);
    s.depose(1, 2);

    assertThat(s.sim.executed(0)).isEqualTo(1);
    s.finish();
    assertThat(s.order()).isEqualTo("b");
  }

  @Test
  void evidenceGrowsLinearlyWhileViewsFailAndLongStreamsAreStillRead() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.write(2);
    s.sim.replica(0).kill();
    s.wires.drop("*>*", NewView.class);
    List<Integer> sizes = new ArrayList<>();
    for (int view = 0; view <= 30; view++) {
      s.depose(view, 1);
      sizes.add(s.wires.last("2>*", Evidence.class).encode().length);
    }

    assertThat(s.wires.sent("*>*", NewView.class)).hasSizeGreaterThan(20);
    assertThat(sizes.get(30) - sizes.get(15)).isPositive().isEqualTo(sizes.get(15) - sizes.get(0));
    s.finish();
  }

  @Test
  void aStaleVoteThatNoLongerChainsLeavesTheEvidenceValid() {
    Script s = Script.withInterval(ProtocolKind.MINBFT, 2).start(0, 1, 2);
    s.isolate(0);
    s.submit("a1 a2 a3", 0);
    s.depose(0, 1);
    s.submit("b1 b2", 1);
    s.wires.heal().drop("*>0", Confirmed.class).drop("0>*", Certified.class);
    s.sim.await("replica 0 has the checkpoint", () -> s.status(0).stored().slot() == 2);

    s.sim.replica(1).kill();
    s.wires.heal().drop("*>0", Confirmed.class);
    s.depose(1, 2);

    assertThat(s.wires
            .last("0>2", Evidence.class)
            .own()
            .highestVote(2)
            .orElseThrow()
            .slot())
        .isEqualTo(3);
    s.finish();
    assertThat(s.order()).isEqualTo("b1 b2");
  }

  @Test
  void aVoteForABaseThatALaterCheckpointContradictsLeavesTheEvidenceValid() {
    Script s = new Script(ProtocolKind.MINBFT, 2, 1, new Cadence(2, Cadence.MAX_BYTES))
        .start(0, 1, 2, 3, 4);
    s.wires
        .drop("0>*", Vote.class)
        .drop("34>1", Evidence.class)
        .drop("*>234", Confirm.class, Confirmed.class);
    s.submit("a1 a2 a3", 0);
    s.depose(0, 0);
    s.wires.heal().drop("01>*").drop("*>01");
    s.depose(1, 2);
    s.submit("b1 b2", 2);
    s.wires.heal().drop("*>01", Confirmed.class);
    s.sim.await("replica 1 has the checkpoint", () -> s.status(1).stored().slot() == 2);

    s.wires.drop("24>3", Evidence.class);
    s.depose(2, 3);

    assertThat(s.wires.last("1>3", Evidence.class).voted().orElseThrow().base().end())
        .isEqualTo(3);
    assertThat(s.status(3).active()).isTrue();
    s.finish();
    assertThat(s.order()).isEqualTo("b1 b2");
  }

  @Test
  void aLaggardWithUnmarkedVotesLeadsAViewWindowsAhead() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.wires.drop("2>*");
    s.write(Script.INTERVAL - 2);
    s.isolate(2);
    s.write(2 * Script.WINDOW);
    s.sim.replica(1).kill();
    s.depose(1, 0);

    s.finish();

    assertThat(s.view(2)).isEqualTo(2);
  }

  @Test
  void aPrimaryThatIsCutOffLeavesFewVotesForLaterViewsToCarry() {
    Script s = new Script(ProtocolKind.MINBFT, 1, 1, Cadence.DEFAULT).startAllBut();
    // One client is in few slots at a time, so it takes many to reach the limit.
    List<ClientId> clients =
        IntStream.range(0, 20).mapToObj(i -> new ClientId("c" + i)).toList();
    Admin admin = new Admin(s);
    Plan plan = admin.plan();
    clients.forEach(client -> plan.admit(client, Caller.Role.READ_WRITE));
    admin.reconfigure(plan);
    IntStream.of(1, 2).forEach(index -> s.sim.replica(index).kill());
    long spent = s.sim.replica(0).counterValuesSpent();

    for (ClientId client : clients) {
      Actor sender = s.actor(client);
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
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.submit("a", 0);
    s.wires.drop("*>*", Confirm.class);

    s.depose(0, 1);

    assertThat(s.wires.sent("*>*", Confirm.class)).hasSize(3);
    assertThat(s.wires.sent("*>*", Vote.class)).allMatch(vote -> vote.view() == 0);
    s.finish();
  }

  @Test
  void aViewThatWasLeftIsNotEnteredOnItsCertificate() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.submit("a", 0);
    s.wires.drop("*>0", Confirm.class, Confirmed.class);
    s.depose(0, 1);
    s.isolate(0);
    s.depose(1, 0);

    s.sim.replica(0).hearFromAPeer(PeerMessage.ofProtocol(s.wires.last("1>*", Confirmed.class)));
    s.settle();

    assertThat(s.wires.sent("0>*", Vote.class)).allMatch(vote -> vote.view() == 0);
    s.finish();
  }

  @Test
  void aCertificateWithoutTheBasesBatchesBringsNoVote() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.wires.drop("*>2", PeerMessage.Offer.class);
    s.submit("a", 0);

    s.depose(0, 1);

    assertThat(s.wires.sent("2>*", Confirmed.class)).isNotEmpty();
    assertThat(s.wires.sent("2>*", Confirm.class)).isEmpty();
    assertThat(Faulty.streamOf(s, 2, 0)).allMatch(each -> each.bundle().reach() == 0);
    s.finish();
  }

  @Test
  void noOneRoundReadIsAnsweredBetweenViewsOrBeforeTheBaseHasRun() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.isolate(2);
    s.submit("a", 0);
    Actor reader = s.actor(SimKeys.READER);
    Supplier<Integer> answered = () -> {
      reader.sendBytes(new ToReplica.Read(s.now(), List.of(Bytes.EMPTY)).encode(), 2);
      s.settle();
      return Result.readAll(
              s.wires.last("2>c", ToClient.Answers.class).results().bytes())
          .size();
    };

    s.depose(0, 2);
    assertThat(answered.get()).as("between views").isZero();
    s.wires.heal().drop("*>2", Vote.class);
    s.settle();
    assertThat(s.status(2).active()).isTrue();
    assertThat(answered.get()).as("before the base has run").isZero();
    s.finish();
    assertThat(answered.get()).isEqualTo(1);
  }

  @Test
  void theHighestCheckpointIsChosenBySlotWhateverTheViews() {
    Trail log = new Trail(
        0,
        Digest.of(Bytes.EMPTY),
        Stream.of("a", "b", "c").map(name -> Digest.of(Bytes.utf8(name))).toList());
    Trail stale = new Trail(1, log.hashAt(1), List.of());

    Trail base = BaseChoice.choose(
        List.of(new BaseChoice.Shown(7, stale), new BaseChoice.Shown(0, log.above(2))));

    assertThat(base.encode()).isEqualTo(log.above(2).encode());
  }

  @Test
  void theOnlyWitnessOfASlotShowsItAfterARestart() {
    Script s = new Script(ProtocolKind.MINBFT, 1).start(0, 1, 2);
    s.isolate(1);
    s.submit("a b", 0);
    s.sim.replica(0).kill();
    s.sim.replica(2).cutPower();
    s.start(2).wires.heal();

    s.depose(0, 1);

    assertThat(List.of(s.view(1), s.sim.executed(1))).containsExactly(1L, 2L);
  }
}
