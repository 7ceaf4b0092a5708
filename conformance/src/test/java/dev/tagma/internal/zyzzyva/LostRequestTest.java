package dev.tagma.internal.zyzzyva;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Trail;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.ConstantService;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.script.Wires;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.zyzzyva.Message.Certificate;
import dev.tagma.internal.zyzzyva.Message.Checkpoint;
import dev.tagma.internal.zyzzyva.Message.Confirmed;
import dev.tagma.internal.zyzzyva.Message.NewView;
import dev.tagma.internal.zyzzyva.Message.Progress;
import dev.tagma.internal.zyzzyva.Message.ViewChange;
import dev.tagma.internal.zyzzyva.Message.Vote;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * The schedules on which the dissertation's view change, or a tempting repair of it, loses a
 * completed request. Replica 0 is faulty. Correct replicas hear no report of each other's progress,
 * or they would expose it at once.
 */
class LostRequestTest {
  private final Script s = new Script(ProtocolKind.ZYZZYVA, 1, 1, Cadence.DEFAULT).startAllBut();

  @Test
  void anOldCertificateDoesNotBeatANewerViewsBase() {
    Faulty liar = takeOver(s, "a b");
    Trail a = liar.order(List.of(s.call("a")), 1, 2);
    Certificate hidden = certifyInSecret(liar, a);
    Trail b = liar.order(List.of(s.call("b")), 3);

    liar.build(liar.viewChange(1, b), 2);
    liar.echoReplies(3);
    assertThat(s.completed("b")).isTrue();
    Position base = liar.build(liar.viewChange(2, hidden, a), 1);

    assertThat(base).isEqualTo(b.tip(2));
    s.finish();
    assertThat(s.order()).isEqualTo("b a");
  }

  @Test
  void anOldCertificateDoesNotBeatANewerFastDecision() {
    Faulty liar = takeOver(s, "a b");
    Trail a = liar.order(List.of(s.call("a")), 1, 2);
    Certificate hidden = certifyInSecret(liar, a);
    Batch b = s.call("b");
    liar.order(List.of(b), 3);
    liar.build(liar.viewChange(1, liar.start), 2);

    liar.sendBytes(new PeerMessage.Forward(b.envelopes().get(0)).encode(), 1);
    s.settle();
    assertThat(s.completed("b")).isFalse();
    liar.echoReplies(3);
    assertThat(s.completed("b")).isTrue();
    Position decided = s.status(3).executed();
    Position base = liar.build(liar.viewChange(2, hidden, a), 1);

    assertThat(base.history()).isEqualTo(decided.history());
    s.finish();
    assertThat(s.order()).isEqualTo("b a");
  }

  @Test
  void aLongerOldCertificateDoesNotBeatAShorterNewOne() {
    Faulty liar = takeOver(s, "a1 a2 b1 b2");
    Trail a = liar.order(List.of(s.call("a1"), s.call("a2")), 1, 2);
    Trail b = liar.order(List.of(s.call("b1"), s.call("b2")), 3);
    liar.send(certifyInSecret(liar, a), 2);
    s.settle();
    s.isolate(2);

    Trail b1 = b.upTo(b.end() - 1);
    liar.build(liar.viewChange(1, b1), 2);
    liar.echoReplies(3);
    assertThat(s.completed("b1")).isTrue();
    quiet(s.wires.heal());
    s.wires.drop("*>2", Confirmed.class).drop("c>*", ToReplica.Submit.class, ToReplica.Ask.class);
    Position base = liar.build(liar.viewChange(2, liar.start), 1);

    assertThat(s.wires.last("2>*", Progress.class).ordered().view()).isEqualTo(2);
    assertThat(base).isEqualTo(b1.tip(2));
    s.finish();
    assertThat(s.order()).startsWith("b1");
  }

  @Test
  void aLiarsWordThatItWasInALaterViewOutranksNoCertificate() {
    Faulty liar = takeOver(s, "a");
    Trail a = liar.order(List.of(s.call("a")), 1, 2);
    liar.vote(a.tip(0), 1, 2);
    liar.echoReplies(1);
    assertThat(s.completed("a")).isTrue();

    s.wires.drop("1>2", ViewChange.class);
    s.depose(1, 2);
    liar.send(liar.viewChange(2, liar.certificate(liar.start.tip(1)), liar.start), 2);
    s.settle();
    assertThat(s.sim.network().rejections())
        .singleElement()
        .asString()
        .endsWith("too few signatures");

    assertThat(liar.build(liar.viewChange(2, liar.start), 1)).isEqualTo(a.tip(2));
    s.finish();
  }

  @Test
  void nobodyVotesForAPartOfTheBaseWhichWouldOutrankTheWhole() {
    Faulty liar = takeOver(s, "a b");
    Trail ab = liar.order(List.of(s.call("a"), s.call("b")), 1, 2);
    liar.vote(ab.tip(0), 1, 2);
    liar.echoReplies(1);
    assertThat(s.completed("b")).isTrue();
    s.isolate(3);
    liar.build(liar.viewChange(1, ab), 3);

    Position onlyA = ab.upTo(ab.end() - 1).tip(1);
    quiet(s.wires.heal()).drop("*>3", Confirmed.class);
    s.actor(SimKeys.ROGUE)
        .sendBytes(new ToReplica.Ask(new SessionId(1, 1), 0, onlyA.slot(), false).encode(), 1, 2);
    liar.vote(onlyA, 1, 2);

    assertThat(liar.certificate(onlyA).signatures()).hasSize(1);
    assertThat(liar.build(liar.viewChange(2, liar.start), 1)).isEqualTo(ab.tip(2));
    s.finish();
  }

  @Test
  void zyzzyva5BuildsNoViewFromFewerThanAllButF() {
    Script six = new Script(ProtocolKind.ZYZZYVA5, 1, 1, Cadence.DEFAULT).startAllBut();
    Faulty liar = takeOver(six, "a b");
    Trail a = liar.order(List.of(six.call("a")), 1, 2, 3, 4);
    Trail b = liar.order(List.of(six.call("b")), 5);
    liar.echoReplies(1);
    assertThat(six.completed("a")).isTrue();

    six.wires.drop("34>1", ViewChange.class);
    six.depose(0, 1);
    liar.send(liar.viewChange(1, b), 1);
    six.settle();
    assertThat(six.wires.sent("*>*", NewView.class)).isEmpty();

    quiet(six.wires.heal()).drop("c>*", ToReplica.Submit.class);
    assertThat(liar.build(liar.viewChange(1, b), 4)).isEqualTo(a.tip(1));
    six.finish();
    assertThat(six.order()).isEqualTo("a b");
  }

  @Test
  void equalAnswersFromDifferentHistoriesCompleteNoRead() {
    Script same = withEqualResults();
    Faulty liar = takeOver(same, "w p q");
    Batch w = same.call("w");
    Batch p = same.call("p");
    liar.order(List.of(w, p), 1);
    liar.order(List.of(p, w), 2);
    liar.order(List.of(same.call("q"), w), 3);

    SimClient.Pending read =
        same.client.call(new Operation(Operation.Kind.QUERY, Bytes.EMPTY), outcome -> {});
    same.sim.scheduler().runFor(10);
    same.tellClients(0, same.wires.last("1>c", ToClient.Answers.class));
    same.settle();

    assertThat(same.wires.sent("123>c", ToClient.Answers.class))
        .hasSize(3)
        .allMatch(answer -> !answer.results().bytes().isEmpty());
    assertThat(read.outcome()).isEmpty();
  }

  @Test
  void equalResultsAtDifferentTimesCompleteNoWrite() {
    Script same = withEqualResults();
    Faulty liar = takeOver(same, "a");
    Envelope a = same.call("a").envelopes().get(0);

    for (int backup = 1; backup <= 3; backup++) {
      liar.order(List.of(Script.batch(same.now(), a)), backup);
      liar.echoReplies(backup);
    }

    assertThat(same.sim.executed(3)).isEqualTo(liar.start.end() + 1);
    assertThat(same.completed("a")).isFalse();
  }

  @Test
  void aCheckpointThatOneReplicaHasCertifiedIsNotStable() {
    Script tight = Script.withInterval(ProtocolKind.ZYZZYVA, 1).startAllBut();
    Faulty liar = new Faulty(tight, 0);
    quiet(tight.wires).drop("123>13", Vote.class);
    Trail a = liar.order(List.of(tight.batch("a")), 1, 2);
    Trail b = liar.order(List.of(tight.batch("b")), 3);
    liar.vote(a.tip(0), 2);

    liar.send(liar.sign(tight.wires.last("2>*", Checkpoint.class).claim()), 1, 2, 3);
    tight.settle();

    assertThat(tight.wires.sent("13>*", Checkpoint.class)).isEmpty();
    assertThat(tight.status(2).stored().slot()).isZero();
    assertThat(liar.build(liar.viewChange(1, b), 2)).isEqualTo(b.tip(1));
    tight.finish();
    assertThat(tight.order()).isEqualTo("b");
  }

  private static Script withEqualResults() {
    Script same = new Script(ProtocolKind.ZYZZYVA, 1, 1, Cadence.DEFAULT);
    same.sim
        .replicas()
        .forEach(
            replica -> replica.software().setService(() -> new ConstantService(Bytes.utf8("1"))));
    return same.startAllBut();
  }

  private static Faulty takeOver(Script script, String clients) {
    script.open(clients);
    quiet(script.wires);
    return new Faulty(script, 0);
  }

  private static Wires quiet(Wires wires) {
    return wires.drop("*>*", Progress.class);
  }

  /**
   * Has replicas 1 and 2 vote for a log, and returns the certificate, which only the liar holds.
   */
  private Certificate certifyInSecret(Faulty liar, Trail log) {

    s.wires.drop("123>123", Vote.class);
    liar.vote(log.tip(0), 1, 2);
    return liar.certificate(log.tip(0));
  }
}
