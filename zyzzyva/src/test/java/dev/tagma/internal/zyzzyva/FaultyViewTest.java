package dev.tagma.internal.zyzzyva;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.CheckpointCertificate;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.FillHole;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Progress;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.ViewChangeBody;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests Zyzzyva against forged, conflicting and missing messages, both within a view and while a
 * view starts.
 */
class FaultyViewTest {
  private static final Digest WRONG = Digest.of(Bytes.EMPTY);

  private final ScriptedCluster s = new ScriptedCluster(ProtocolKind.ZYZZYVA, 1).startAllBut();

  @Test
  void twoOrdersForOneSlotEndTheViewWithNoComplaint() {
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 0);
    s.network.drop("*>*", Progress.class);
    byzantine.order(List.of(s.batch("a")), 1, 2);
    byzantine.order(List.of(s.batch("b1"), s.batch("b2")), 3);

    s.network.heal();
    s.runBriefly();

    assertThat(List.of(s.view(1), s.view(2), s.view(3))).containsOnly(1L);
    assertThat(s.network.sent("*>*", PeerMessage.Complained.class))
        .allMatch(message -> message.complaints().isEmpty());
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("a");
  }

  @Test
  void aCorrectPrimaryCannotBeFramed() {
    s.write(2);
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 3);
    List<Order> real = s.network.sent("0>1", Order.class);
    Order last = real.get(real.size() - 1);
    HistorySegment other =
        new HistorySegment(last.batches().start(), WRONG, last.batches().batches());

    for (Order second : List.of(
        real.get(real.size() - 2),
        new Order(0, other, last.signature()),
        Order.sign(s.sim.keys().keyring(new ReplicaId(3)), new ReplicaId(3), 0, other))) {
      byzantine.send(new Misbehaviour(last, second), 1);
      s.runBriefly();
    }

    assertThat(s.sim.network().rejections()).hasSize(3);
    assertThat(s.view(1)).isZero();
  }

  @Test
  void aProofOfMisbehaviourInAViewThatHasNotBegunIsIgnored() {
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 3);
    ReplicaId id = new ReplicaId(3);

    for (long view : List.of(3L, Decoder.NUMBER_LIMIT - 1)) {
      Function<String, Order> order = name -> Order.sign(
          s.sim.keys().keyring(id),
          id,
          view,
          ByzantineZyzzyva.extend(byzantine.initialHistory, List.of(s.batch(name))));
      byzantine.send(new Misbehaviour(order.apply("a"), order.apply("b")), 0, 1, 2);
      s.runBriefly();
    }

    assertThat(s.sim.network().rejections()).isEmpty();
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void checkpointsOfReplacedHistoriesDoNotCrowdOutTheCurrentOne() {
    s.forceViewChange(3, 0);
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 3);
    ReplicaId other = new ReplicaId(2);

    // The correct replica 2 could have signed these CHECKPOINTs, if in each of three views it alone
    // had held a commit certificate for a history that was then replaced.
    for (int view = 0; view < 3; view++) {
      byzantine.send(
          Checkpoint.sign(
              s.sim.keys().keyring(other),
              other,
              new CheckpointStatement(
                  view, new CheckpointId(ScriptedCluster.INTERVAL + 1 + view, WRONG, WRONG))),
          0,
          1,
          2);
    }
    s.write(3 * ScriptedCluster.INTERVAL);
    s.runBriefly();

    assertThat(s.sim.highestView()).isEqualTo(4);
    assertThat(s.status(0).stored().slot()).isPositive();
  }

  @Test
  void receivingItsOwnVoteFromBeforeARestartDoesNotKeepAReplicaFromVoting() {
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 0);
    Position a = byzantine.order(List.of(s.batch("a")), 1, 2, 3).tip(0);
    s.network.drop("1>*", Vote.class);
    byzantine.vote(a, 1);
    Vote lost = s.network.last("1>*", Vote.class);
    s.sim.replica(1).kill();
    s.start(1).network.heal().clearRecorded();

    byzantine.send(lost, 1);
    s.runBriefly();
    s.newSender(SimKeys.READER)
        .sendBytes(new ToReplica.AskReply(new SessionId(1, 1), 0, a.slot(), false).encode(), 2);
    s.runBriefly();

    assertThat(s.network.last("2>*", Progress.class).certificateSlot()).isEqualTo(a.slot());
  }

  @Test
  void aHoleIsFilledByThePrimaryAtOnce() {
    s.write(1);
    s.runBriefly();
    s.network.drop("*>*", Progress.class).drop("0>3", Order.class);
    s.submit("a", 0);
    s.network.heal().drop("*>*", Progress.class);

    s.submit("b", 0);

    assertThat(s.network.sent("3>0", FillHole.class)).hasSize(1);
    assertThat(s.status(3).executed()).isEqualTo(s.status(0).executed());
  }

  @Test
  void aRestartedBackupStillFillsTheOthersHoles() {
    s.network.drop("1>*");
    new ByzantineZyzzyva(s, 0).propose("a b", 1);
    s.sim.replica(1).cutPower();

    s.start(1).network.heal();
    s.runBriefly();

    assertThat(s.sim.executed(3)).isEqualTo(2);
  }

  @ParameterizedTest(name = "f={0}")
  @ValueSource(ints = {1, 2})
  void aReplicaThatGetsADifferentNewViewJoinsOnTheOthersConfirms(int f) {
    ScriptedCluster script = new ScriptedCluster(ProtocolKind.ZYZZYVA, f).startAllBut();
    List<ByzantineZyzzyva> byzantineReplicas = IntStream.rangeClosed(1, f)
        .mapToObj(index -> new ByzantineZyzzyva(script, index))
        .toList();
    int[] holders =
        IntStream.concat(IntStream.of(0), IntStream.rangeClosed(f + 1, 2 * f)).toArray();
    int[] victims = IntStream.rangeClosed(2 * f + 1, 3 * f).toArray();
    IntStream.of(victims).forEach(victim -> script.network.drop("*>" + victim, Order.class));
    script.submit("a", 0);
    script.forceViewChange(0, 0);
    Function<IntStream, List<ViewChange>> viewChangesWith = senders -> Stream.concat(
            byzantineReplicas.stream()
                .map(byzantine -> byzantine.viewChange(1, byzantine.initialHistory)),
            senders.mapToObj(sender -> script.network.last(sender + ">1", ViewChange.class)))
        .toList();
    List<ViewChange> keepingTheBatch = viewChangesWith.apply(IntStream.of(holders));

    byzantineReplicas
        .get(0)
        .sendNewView(
            viewChangesWith.apply(IntStream.concat(IntStream.of(0), IntStream.of(victims))),
            victims);
    IntStream.of(victims).forEach(victim -> script.sim.replica(victim).cutPower());
    script.start(victims);
    byzantineReplicas
        .get(0)
        .sendNewView(
            keepingTheBatch,
            script.sim.correct().stream()
                .mapToInt(replica -> replica.id().index())
                .toArray());
    assertThat(script.network.sent(3 * f + ">*", Confirm.class))
        .singleElement()
        .matches(confirm -> confirm.base().slot() == 0);
    byzantineReplicas.forEach(byzantine -> byzantine.echoConfirm(0));

    assertThat(script.status(3 * f).active()).isTrue();
    assertThat(script.status(3 * f).executed()).isEqualTo(script.status(0).executed());
    assertThat(script.network.sent("*>*", Confirmed.class))
        .allMatch(confirmed -> confirmed.base().end() == 1);
  }

  @Test
  void aNewViewWithTooFewViewChangesOrFromABackupIsNotConfirmed() {
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 1);
    s.submit("a", 0);
    s.forceViewChange(0, 0);
    ViewChange own = byzantine.viewChange(1, byzantine.initialHistory);
    byzantine.sendNewView(List.of(own, own, s.network.last("2>1", ViewChange.class)), 0, 2, 3);

    s.network.drop("*>2", ViewChange.class);
    s.forceViewChange(1, 0);
    byzantine.sendNewView(
        List.of(
            byzantine.viewChange(2, byzantine.initialHistory),
            s.network.last("0>2", ViewChange.class),
            s.network.last("3>2", ViewChange.class)),
        0,
        3);

    assertThat(s.network.sent("*>*", Confirm.class)).isEmpty();
  }

  @Test
  void votesAndConfirmsDoNotCountTogether() {
    s.submit("a", 0);
    s.network.drop("*>3", Confirm.class, Confirmed.class);
    s.forceViewChange(0, 1);
    Confirmed real = s.network.last("1>*", Confirmed.class);

    new ByzantineZyzzyva(s, 0)
        .send(new Certificate(real.certificate().position(), false, real.confirms()), 3);
    s.runBriefly();

    assertThat(s.sim.network().rejections()).singleElement().asString().endsWith("badly signed");
    assertThat(s.status(3).active()).isFalse();
  }

  @Test
  void aReplicaKeepsItsOldHistoryUntilItHoldsTheConfirmedBasesBatches() {
    s.network.drop("*>3", PeerMessage.Offer.class);
    s.submit("a", 0);

    s.forceViewChange(0, 1);

    assertThat(s.network.sent("3>*", Confirmed.class)).isNotEmpty();
    assertThat(s.network.sent("3>*", Confirm.class)).isEmpty();
    assertThat(s.status(3).active()).isFalse();
    s.forceViewChange(1, 2);
    assertThat(s.network.last("3>2", ViewChange.class).body().certificate().view())
        .isZero();
    s.finish();
  }

  @Test
  void aViewThatWasLeftIsNotEnteredOnItsCertificate() {
    s.network.drop("*>0", Confirm.class, Confirmed.class);
    s.forceViewChange(0, 1);
    s.isolate(0);
    s.forceViewChange(1, 0);

    s.sim
        .replica(0)
        .injectFromAPeer(PeerMessage.ofProtocol(s.network.last("1>*", Confirmed.class)));
    s.runBriefly();

    assertThat(s.status(0).active()).isFalse();
    s.finish();
  }

  @Test
  void aLowCheckpointOfAHighViewDisplacesNoHigherOne() {
    s.write(2 * ScriptedCluster.INTERVAL);
    s.runBriefly();
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 3);
    CheckpointStatement low = new CheckpointStatement(
        1, s.network.sent("0>*", Checkpoint.class).get(0).statement().checkpoint());

    // Lagging correct replicas in view 1 and the Byzantine replica could together have signed this
    // certificate for an old checkpoint.
    byzantine.send(
        new Message.Stable(new CheckpointCertificate(
            low,
            s.cluster().replicas().stream()
                .skip(1)
                .map(id -> low.sign(s.sim.keys().keyring(id), id))
                .toList())),
        0);
    s.runBriefly();

    assertThat(s.network.last("0>*", Progress.class).stable())
        .isEqualTo(2 * ScriptedCluster.INTERVAL);
  }

  @Test
  void aViewChangeWhoseHistoryOmitsTheBatchesOfItsCertificateIsRefused() {
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(s, 0);
    HistorySegment a = byzantine.order(List.of(s.batch("a")), 1, 2);
    byzantine.vote(a.tip(0), 1, 2);

    byzantine.send(
        byzantine.viewChange(1, byzantine.certificate(a.tip(0)), byzantine.initialHistory), 1);
    s.runBriefly();

    assertThat(s.sim.network().rejections())
        .singleElement()
        .asString()
        .endsWith("does not lie on its reported history");
  }

  @Test
  void aPowerCutWhileABaseIsInstalledLeavesTheOldHistoryOrTheNewViewWhole() {
    for (int step = 0; step < 25; step++) {
      ScriptedCluster script = new ScriptedCluster(
              ProtocolKind.ZYZZYVA, 1, step, CheckpointInterval.DEFAULT)
          .startAllBut();
      ByzantineZyzzyva byzantine = new ByzantineZyzzyva(script, 0);
      script.network.drop("*>*", Progress.class);
      HistorySegment a = byzantine.order(
          List.of(script.batch("a1"), script.batch("a2"), script.batch("a3")), 1, 2);
      HistorySegment b = byzantine.order(List.of(script.batch("b1"), script.batch("b2")), 3);
      SimReplica victim = script.sim.replica(3);
      script.network.drop("*>3", Confirm.class, Confirmed.class);
      script.forceViewChange(0, 1);
      victim.failAfter(step % 5, victim::cutPower);
      victim.injectFromAPeer(PeerMessage.ofProtocol(script.network.last("1>*", Confirmed.class)));
      script.runBriefly();
      victim.heal();

      script.forceViewChange(1, 2);

      ViewChangeBody body = script.network.last("3>2", ViewChange.class).body();
      assertThat(body.history()).isEqualTo(body.certificate().view() == 0 ? b : a);
    }
  }
}
