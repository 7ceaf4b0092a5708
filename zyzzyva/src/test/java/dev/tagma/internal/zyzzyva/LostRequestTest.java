package dev.tagma.internal.zyzzyva;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ConstantService;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedNetwork;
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
 * Tests the schedules on which the view change of the Zyzzyva dissertation (Kotla, 2008, section
 * 4.3.3), or an obvious fix for it, loses a completed request. Replica 0 is Byzantine. Progress
 * reports are dropped, because the correct replicas would otherwise exchange its conflicting ORDERs
 * and expose it at once.
 */
class LostRequestTest {
  private final ScriptedCluster s =
      new ScriptedCluster(ProtocolKind.ZYZZYVA, 1, 1, CheckpointInterval.DEFAULT).startAllBut();

  @Test
  void anOldCertificateDoesNotBeatANewerViewsBase() {
    ByzantineZyzzyva byzantine = takeOver(s, "a b");
    HistorySegment a = byzantine.order(List.of(s.call("a")), 1, 2);
    Certificate hidden = gatherSecretCertificate(byzantine, a);
    HistorySegment b = byzantine.order(List.of(s.call("b")), 3);

    byzantine.changeViewWithout(byzantine.viewChange(1, b), 2);
    byzantine.echoReplies(3);
    assertThat(s.completed("b")).isTrue();
    Position base = byzantine.changeViewWithout(byzantine.viewChange(2, hidden, a), 1);

    assertThat(base).isEqualTo(b.tip(2));
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("b a");
  }

  @Test
  void anOldCertificateDoesNotBeatANewerRequestThatCompletedOnTheFastPath() {
    ByzantineZyzzyva byzantine = takeOver(s, "a b");
    HistorySegment a = byzantine.order(List.of(s.call("a")), 1, 2);
    Certificate hidden = gatherSecretCertificate(byzantine, a);
    Batch b = s.call("b");
    byzantine.order(List.of(b), 3);
    byzantine.changeViewWithout(byzantine.viewChange(1, byzantine.initialHistory), 2);

    byzantine.sendBytes(new PeerMessage.Forward(b.envelopes().get(0)).encode(), 1);
    s.runBriefly();
    assertThat(s.completed("b")).isFalse();
    byzantine.echoReplies(3);
    assertThat(s.completed("b")).isTrue();
    Position decided = s.status(3).executed();
    Position base = byzantine.changeViewWithout(byzantine.viewChange(2, hidden, a), 1);

    assertThat(base.history()).isEqualTo(decided.history());
    s.finish();
    assertThat(s.finalOrder()).isEqualTo("b a");
  }

  @Test
  void aLongerOldCertificateDoesNotBeatAShorterNewOne() {
    ByzantineZyzzyva byzantine = takeOver(s, "a1 a2 b1 b2");
    HistorySegment a = byzantine.order(List.of(s.call("a1"), s.call("a2")), 1, 2);
    HistorySegment b = byzantine.order(List.of(s.call("b1"), s.call("b2")), 3);
    byzantine.send(gatherSecretCertificate(byzantine, a), 2);
    s.runBriefly();
    s.isolate(2);

    HistorySegment b1 = b.upTo(b.end() - 1);
    byzantine.changeViewWithout(byzantine.viewChange(1, b1), 2);
    byzantine.echoReplies(3);
    assertThat(s.completed("b1")).isTrue();
    dropProgressReports(s.network.heal());
    s.network
        .drop("*>2", Confirmed.class)
        .drop("c>*", ToReplica.Submit.class, ToReplica.AskReply.class);
    Position base =
        byzantine.changeViewWithout(byzantine.viewChange(2, byzantine.initialHistory), 1);

    assertThat(s.network.last("2>*", Progress.class).ordered().view()).isEqualTo(2);
    assertThat(base).isEqualTo(b1.tip(2));
    s.finish();
    assertThat(s.finalOrder()).startsWith("b1");
  }

  @Test
  void anUnprovenClaimOfALaterViewDoesNotOutrankACertificate() {
    ByzantineZyzzyva byzantine = takeOver(s, "a");
    HistorySegment a = byzantine.order(List.of(s.call("a")), 1, 2);
    byzantine.vote(a.tip(0), 1, 2);
    byzantine.echoReplies(1);
    assertThat(s.completed("a")).isTrue();

    s.network.drop("1>2", ViewChange.class);
    s.forceViewChange(1, 2);
    byzantine.send(
        byzantine.viewChange(
            2, byzantine.certificate(byzantine.initialHistory.tip(1)), byzantine.initialHistory),
        2);
    s.runBriefly();
    assertThat(s.sim.network().rejections())
        .singleElement()
        .asString()
        .endsWith("too few signatures");

    assertThat(byzantine.changeViewWithout(byzantine.viewChange(2, byzantine.initialHistory), 1))
        .isEqualTo(a.tip(2));
    s.finish();
  }

  @Test
  void nobodyVotesForAPartOfTheBaseWhichWouldOutrankTheWhole() {
    ByzantineZyzzyva byzantine = takeOver(s, "a b");
    HistorySegment ab = byzantine.order(List.of(s.call("a"), s.call("b")), 1, 2);
    byzantine.vote(ab.tip(0), 1, 2);
    byzantine.echoReplies(1);
    assertThat(s.completed("b")).isTrue();
    s.isolate(3);
    byzantine.changeViewWithout(byzantine.viewChange(1, ab), 3);

    Position onlyA = ab.upTo(ab.end() - 1).tip(1);
    dropProgressReports(s.network.heal()).drop("*>3", Confirmed.class);
    s.newSender(SimKeys.FAULTY_CLIENT)
        .sendBytes(
            new ToReplica.AskReply(new SessionId(1, 1), 0, onlyA.slot(), false).encode(), 1, 2);
    byzantine.vote(onlyA, 1, 2);

    assertThat(byzantine.certificate(onlyA).signatures()).hasSize(1);
    assertThat(byzantine.changeViewWithout(byzantine.viewChange(2, byzantine.initialHistory), 1))
        .isEqualTo(ab.tip(2));
    s.finish();
  }

  @Test
  void zyzzyva5StartsNoViewOnFewerThanNMinusFViewChanges() {
    ScriptedCluster six =
        new ScriptedCluster(ProtocolKind.ZYZZYVA5, 1, 1, CheckpointInterval.DEFAULT).startAllBut();
    ByzantineZyzzyva byzantine = takeOver(six, "a b");
    HistorySegment a = byzantine.order(List.of(six.call("a")), 1, 2, 3, 4);
    HistorySegment b = byzantine.order(List.of(six.call("b")), 5);
    byzantine.echoReplies(1);
    assertThat(six.completed("a")).isTrue();

    six.network.drop("34>1", ViewChange.class);
    six.forceViewChange(0, 1);
    byzantine.send(byzantine.viewChange(1, b), 1);
    six.runBriefly();
    assertThat(six.network.sent("*>*", NewView.class)).isEmpty();

    dropProgressReports(six.network.heal()).drop("c>*", ToReplica.Submit.class);
    assertThat(byzantine.changeViewWithout(byzantine.viewChange(1, b), 4)).isEqualTo(a.tip(1));
    six.finish();
    assertThat(six.finalOrder()).isEqualTo("a b");
  }

  @Test
  void equalAnswersFromDifferentHistoriesCompleteNoRead() {
    ScriptedCluster equalResults = withEqualResults();
    ByzantineZyzzyva byzantine = takeOver(equalResults, "w p q");
    Batch w = equalResults.call("w");
    Batch p = equalResults.call("p");
    byzantine.order(List.of(w, p), 1);
    byzantine.order(List.of(p, w), 2);
    byzantine.order(List.of(equalResults.call("q"), w), 3);

    SimClient.SimCall read =
        equalResults.client.call(new Operation(Operation.Kind.QUERY, Bytes.EMPTY), outcome -> {});
    equalResults.sim.scheduler().runFor(10);
    equalResults.injectAtClients(0, equalResults.network.last("1>c", ToClient.ReadAnswers.class));
    equalResults.runBriefly();

    assertThat(equalResults.network.sent("123>c", ToClient.ReadAnswers.class))
        .hasSize(3)
        .allMatch(answer -> !answer.results().bytes().isEmpty());
    assertThat(read.outcome()).isEmpty();
  }

  @Test
  void equalResultsAtDifferentTimesCompleteNoWrite() {
    ScriptedCluster equalResults = withEqualResults();
    ByzantineZyzzyva byzantine = takeOver(equalResults, "a");
    Envelope a = equalResults.call("a").envelopes().get(0);

    for (int backup = 1; backup <= 3; backup++) {
      byzantine.order(List.of(ScriptedCluster.batch(equalResults.now(), a)), backup);
      byzantine.echoReplies(backup);
    }

    assertThat(equalResults.sim.executed(3)).isEqualTo(byzantine.initialHistory.end() + 1);
    assertThat(equalResults.completed("a")).isFalse();
  }

  @Test
  void aCheckpointWhoseCommitCertificateOnlyOneReplicaHoldsIsNotStable() {
    ScriptedCluster shortInterval =
        ScriptedCluster.withInterval(ProtocolKind.ZYZZYVA, 1).startAllBut();
    ByzantineZyzzyva byzantine = new ByzantineZyzzyva(shortInterval, 0);
    dropProgressReports(shortInterval.network).drop("123>13", Vote.class);
    HistorySegment a = byzantine.order(List.of(shortInterval.batch("a")), 1, 2);
    HistorySegment b = byzantine.order(List.of(shortInterval.batch("b")), 3);
    byzantine.vote(a.tip(0), 2);

    byzantine.send(
        byzantine.signCheckpoint(
            shortInterval.network.last("2>*", Checkpoint.class).statement()),
        1,
        2,
        3);
    shortInterval.runBriefly();

    assertThat(shortInterval.network.sent("13>*", Checkpoint.class)).isEmpty();
    assertThat(shortInterval.status(2).stored().slot()).isZero();
    assertThat(byzantine.changeViewWithout(byzantine.viewChange(1, b), 2)).isEqualTo(b.tip(1));
    shortInterval.finish();
    assertThat(shortInterval.finalOrder()).isEqualTo("b");
  }

  /**
   * Returns a running cluster whose service gives the same result for every call, whatever the
   * history.
   */
  private static ScriptedCluster withEqualResults() {
    ScriptedCluster equalResults =
        new ScriptedCluster(ProtocolKind.ZYZZYVA, 1, 1, CheckpointInterval.DEFAULT);
    equalResults
        .sim
        .replicas()
        .forEach(replica -> replica.build().setService(() -> new ConstantService(Bytes.utf8("1"))));
    return equalResults.startAllBut();
  }

  /**
   * Opens a session for each named client, drops all progress reports, and takes over replica 0.
   */
  private static ByzantineZyzzyva takeOver(ScriptedCluster script, String clients) {
    script.openSessions(clients);
    dropProgressReports(script.network);
    return new ByzantineZyzzyva(script, 0);
  }

  private static ScriptedNetwork dropProgressReports(ScriptedNetwork wires) {
    return wires.drop("*>*", Progress.class);
  }

  /**
   * Has replicas 1 and 2 vote for the end of a history, and drops their VOTEs to the other correct
   * replicas. Returns the commit certificate, which only the Byzantine replica holds.
   */
  private Certificate gatherSecretCertificate(ByzantineZyzzyva byzantine, HistorySegment history) {

    s.network.drop("123>123", Vote.class);
    byzantine.vote(history.tip(0), 1, 2);
    return byzantine.certificate(history.tip(0));
  }
}
