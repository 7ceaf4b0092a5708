package dev.tagma.internal.zyzzyva;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.protocol.Proof;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirm;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.FillHole;
import dev.tagma.internal.zyzzyva.Message.Misbehaviour;
import dev.tagma.internal.zyzzyva.Message.Order;
import dev.tagma.internal.zyzzyva.Message.Progress;
import dev.tagma.internal.zyzzyva.Message.Shown;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A replica lies within a view, or about its beginning. */
class FaultyViewTest {
  private static final Digest WRONG = Digest.of(Bytes.EMPTY);

  private final Script s = new Script(ProtocolKind.ZYZZYVA, 1).startAllBut();

  @Test
  void twoOrdersForOneSlotEndTheViewWithNoComplaint() {
    Faulty liar = new Faulty(s, 0);
    s.wires.drop("*>*", Progress.class);
    liar.order(List.of(s.batch("a")), 1, 2);
    liar.order(List.of(s.batch("b1"), s.batch("b2")), 3);

    s.wires.heal();
    s.settle();

    assertThat(List.of(s.view(1), s.view(2), s.view(3))).containsOnly(1L);
    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class))
        .allMatch(message -> message.complaints().isEmpty());
    s.finish();
    assertThat(s.order()).isEqualTo("a");
  }

  @Test
  void aCorrectPrimaryCannotBeFramed() {
    s.write(2);
    Faulty liar = new Faulty(s, 3);
    List<Order> real = s.wires.sent("0>1", Order.class);
    Order last = real.get(real.size() - 1);
    Trail other = new Trail(last.batches().start(), WRONG, last.batches().batches());

    for (Order second : List.of(
        real.get(real.size() - 2),
        new Order(0, other, last.signature()),
        Order.sign(s.sim.keys().keyring(new ReplicaId(3)), new ReplicaId(3), 0, other))) {
      liar.send(new Misbehaviour(last, second), 1);
      s.settle();
    }

    assertThat(s.sim.network().rejections()).hasSize(3);
    assertThat(s.view(1)).isZero();
  }

  @Test
  void aLiarsProofAgainstItselfInAViewThatHasNotBegunEndsNone() {
    Faulty liar = new Faulty(s, 3);
    ReplicaId id = new ReplicaId(3);

    for (long view : List.of(3L, Decoder.NUMBER_LIMIT - 1)) {
      Function<String, Order> order = name -> Order.sign(
          s.sim.keys().keyring(id), id, view, Faulty.extend(liar.start, List.of(s.batch(name))));
      liar.send(new Misbehaviour(order.apply("a"), order.apply("b")), 0, 1, 2);
      s.settle();
    }

    assertThat(s.sim.network().rejections()).isEmpty();
    assertThat(s.sim.highestView()).isZero();
  }

  @Test
  void checkpointsOfHistoriesThatLostDoNotCrowdOutTheOneThatIsNeeded() {
    s.depose(3, 0);
    Faulty liar = new Faulty(s, 3);
    ReplicaId other = new ReplicaId(2);

    // As replica 2 would have signed them, had it alone held a certificate in each of three views.
    for (int view = 0; view < 3; view++) {
      liar.send(
          Checkpoint.sign(
              s.sim.keys().keyring(other),
              other,
              new Claim(view, new Snapshot(Script.INTERVAL + 1 + view, WRONG, WRONG))),
          0,
          1,
          2);
    }
    s.write(3 * Script.INTERVAL);
    s.settle();

    assertThat(s.sim.highestView()).isEqualTo(4);
    assertThat(s.status(0).stored().slot()).isPositive();
  }

  @Test
  void itsOwnVoteFromBeforeARestartDoesNotKeepAReplicaFromVoting() {
    Faulty liar = new Faulty(s, 0);
    Position a = liar.order(List.of(s.batch("a")), 1, 2, 3).tip(0);
    s.wires.drop("1>*", Vote.class);
    liar.vote(a, 1);
    Vote lost = s.wires.last("1>*", Vote.class);
    s.sim.replica(1).kill();
    s.start(1).wires.heal().forget();

    liar.send(lost, 1);
    s.settle();
    s.actor(SimKeys.READER)
        .sendBytes(new ToReplica.Ask(new SessionId(1, 1), 0, a.slot(), false).encode(), 2);
    s.settle();

    assertThat(s.wires.last("2>*", Progress.class).certified()).isEqualTo(a.slot());
  }

  @Test
  void aHoleIsFilledByThePrimaryAtOnce() {
    s.write(1);
    s.settle();
    s.wires.drop("*>*", Progress.class).drop("0>3", Order.class);
    s.submit("a", 0);
    s.wires.heal().drop("*>*", Progress.class);

    s.submit("b", 0);

    assertThat(s.wires.sent("3>0", FillHole.class)).hasSize(1);
    assertThat(s.status(3).executed()).isEqualTo(s.status(0).executed());
  }

  @Test
  void aRestartedBackupStillFillsTheOthersHoles() {
    s.wires.drop("1>*");
    new Faulty(s, 0).propose("a b", 1);
    s.sim.replica(1).cutPower();

    s.start(1).wires.heal();
    s.settle();

    assertThat(s.sim.executed(3)).isEqualTo(2);
  }

  @ParameterizedTest(name = "f={0}")
  @ValueSource(ints = {1, 2})
  void aReplicaThatGetsANewViewOfItsOwnJoinsOnTheOthersConfirms(int f) {
    Script run = new Script(ProtocolKind.ZYZZYVA, f).startAllBut();
    List<Faulty> liars =
        IntStream.rangeClosed(1, f).mapToObj(index -> new Faulty(run, index)).toList();
    int[] holders =
        IntStream.concat(IntStream.of(0), IntStream.rangeClosed(f + 1, 2 * f)).toArray();
    int[] victims = IntStream.rangeClosed(2 * f + 1, 3 * f).toArray();
    IntStream.of(victims).forEach(victim -> run.wires.drop("*>" + victim, Order.class));
    run.submit("a", 0);
    run.depose(0, 0);
    Function<IntStream, List<ViewChange>> with = senders -> Stream.concat(
            liars.stream().map(liar -> liar.viewChange(1, liar.start)),
            senders.mapToObj(sender -> run.wires.last(sender + ">1", ViewChange.class)))
        .toList();
    List<ViewChange> keeping = with.apply(IntStream.of(holders));

    liars
        .get(0)
        .newView(with.apply(IntStream.concat(IntStream.of(0), IntStream.of(victims))), victims);
    IntStream.of(victims).forEach(victim -> run.sim.replica(victim).cutPower());
    run.start(victims);
    liars
        .get(0)
        .newView(
            keeping,
            run.sim.correct().stream().mapToInt(replica -> replica.id().index()).toArray());
    assertThat(run.wires.sent(3 * f + ">*", Confirm.class))
        .singleElement()
        .matches(confirm -> confirm.base().slot() == 0);
    liars.forEach(liar -> liar.echoConfirm(0));

    assertThat(run.status(3 * f).active()).isTrue();
    assertThat(run.status(3 * f).executed()).isEqualTo(run.status(0).executed());
    assertThat(run.wires.sent("*>*", Confirmed.class))
        .allMatch(confirmed -> confirmed.base().end() == 1);
  }

  @Test
  void aNewViewFromTooFewOrFromABackupIsNotConfirmed() {
    Faulty liar = new Faulty(s, 1);
    s.submit("a", 0);
    s.depose(0, 0);
    ViewChange own = liar.viewChange(1, liar.start);
    liar.newView(List.of(own, own, s.wires.last("2>1", ViewChange.class)), 0, 2, 3);

    s.wires.drop("*>2", ViewChange.class);
    s.depose(1, 0);
    liar.newView(
        List.of(
            liar.viewChange(2, liar.start),
            s.wires.last("0>2", ViewChange.class),
            s.wires.last("3>2", ViewChange.class)),
        0,
        3);

    assertThat(s.wires.sent("*>*", Confirm.class)).isEmpty();
  }

  @Test
  void votesAndConfirmsDoNotCountTogether() {
    s.submit("a", 0);
    s.wires.drop("*>3", Confirm.class, Confirmed.class);
    s.depose(0, 1);
    Confirmed real = s.wires.last("1>*", Confirmed.class);

    new Faulty(s, 0)
        .send(new Certificate(real.certificate().position(), false, real.confirms()), 3);
    s.settle();

    assertThat(s.sim.network().rejections()).singleElement().asString().endsWith("badly signed");
    assertThat(s.status(3).active()).isFalse();
  }

  @Test
  void aCertificateWithoutTheBasesBatchesLeavesTheOldLogStanding() {
    s.wires.drop("*>3", PeerMessage.Offer.class);
    s.submit("a", 0);

    s.depose(0, 1);

    assertThat(s.wires.sent("3>*", Confirmed.class)).isNotEmpty();
    assertThat(s.wires.sent("3>*", Confirm.class)).isEmpty();
    assertThat(s.status(3).active()).isFalse();
    s.depose(1, 2);
    assertThat(s.wires.last("3>2", ViewChange.class).shown().certificate().view())
        .isZero();
    s.finish();
  }

  @Test
  void aViewThatWasLeftIsNotEnteredOnItsCertificate() {
    s.wires.drop("*>0", Confirm.class, Confirmed.class);
    s.depose(0, 1);
    s.isolate(0);
    s.depose(1, 0);

    s.sim.replica(0).hearFromAPeer(PeerMessage.ofProtocol(s.wires.last("1>*", Confirmed.class)));
    s.settle();

    assertThat(s.status(0).active()).isFalse();
    s.finish();
  }

  @Test
  void aLowCheckpointOfAHighViewDisplacesNoHigherOne() {
    s.write(2 * Script.INTERVAL);
    s.settle();
    Faulty liar = new Faulty(s, 3);
    Claim low =
        new Claim(1, s.wires.sent("0>*", Checkpoint.class).get(0).claim().snapshot());

    // As correct laggards in view 1 and the liar would sign it.
    liar.send(
        new Message.Stable(new Proof(
            low,
            s.cluster().replicas().stream()
                .skip(1)
                .map(id -> low.sign(s.sim.keys().keyring(id), id))
                .toList())),
        0);
    s.settle();

    assertThat(s.wires.last("0>*", Progress.class).stable()).isEqualTo(2 * Script.INTERVAL);
  }

  @Test
  void aViewChangeWhoseLogHidesItsCertifiedBatchesIsRefused() {
    Faulty liar = new Faulty(s, 0);
    Trail a = liar.order(List.of(s.batch("a")), 1, 2);
    liar.vote(a.tip(0), 1, 2);

    liar.send(liar.viewChange(1, liar.certificate(a.tip(0)), liar.start), 1);
    s.settle();

    assertThat(s.sim.network().rejections())
        .singleElement()
        .asString()
        .endsWith("is not of its log");
  }

  @Test
  void aPowerCutWhileABaseIsInstalledLeavesTheOldLogOrTheNewViewWhole() {
    for (int step = 0; step < 25; step++) {
      Script run = new Script(ProtocolKind.ZYZZYVA, 1, step, Cadence.DEFAULT).startAllBut();
      Faulty liar = new Faulty(run, 0);
      run.wires.drop("*>*", Progress.class);
      Trail a = liar.order(List.of(run.batch("a1"), run.batch("a2"), run.batch("a3")), 1, 2);
      Trail b = liar.order(List.of(run.batch("b1"), run.batch("b2")), 3);
      SimReplica victim = run.sim.replica(3);
      run.wires.drop("*>3", Confirm.class, Confirmed.class);
      run.depose(0, 1);
      victim.failAfter(step % 5, victim::cutPower);
      victim.hearFromAPeer(PeerMessage.ofProtocol(run.wires.last("1>*", Confirmed.class)));
      run.settle();
      victim.heal();

      run.depose(1, 2);

      Shown shown = run.wires.last("3>2", ViewChange.class).shown();
      assertThat(shown.log()).isEqualTo(shown.certificate().view() == 0 ? b : a);
    }
  }
}
