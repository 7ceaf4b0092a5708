package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.VouchingThresholds;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ConstantService;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Attacks on collected replies by the primary and by backups. Every envelope is vouched for, and so
 * has its replies collected. The cluster has as many witnesses as its protocol allows.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class CollectedRepliesTest {
  private static final ReplicaId PRIMARY = new ReplicaId(0);
  private static final EncodedResults LIE =
      EncodedResults.whole(Bytes.of(Result.failed("a lie").encode()));

  /** A call that takes less than this has waited for no timer of the primary's or the client's. */
  private static final long PROMPT_MILLIS = 15;

  private final ProtocolKind protocol;
  private ScriptedCluster script;

  CollectedRepliesTest(ProtocolKind protocol) {
    this.protocol = protocol;
    script = start(cluster(ExecutionRules.LATEST));
  }

  @Test
  void aClientGetsOneMessageAndThePrimaryGetsNoResults() {
    script.write(1);
    script.sim.scheduler().runFor(300);
    assertThat(script.network.all("*>c"))
        .filteredOn(message -> !(message instanceof ToClient.Status))
        .singleElement()
        .isInstanceOf(ToClient.Collected.class);
    byte[] results = script
        .network
        .last("0>c", ToClient.Collected.class)
        .reply()
        .results()
        .bytes()
        .toByteArray();
    assertThat(HexFormat.of()
            .formatHex(script.network.last("1>0", PeerMessage.ReplyMacs.class).encode()))
        .doesNotContain(HexFormat.of().formatHex(results));
  }

  /** The pauses of 1, 2 and 4 s leave room for four collected replies in 10 s. */
  @Test
  void aPrimaryThatWithholdsCollectedRepliesDelaysFewCallsAndThoseByOneResend() {
    script.network.drop("0>c", ToClient.Collected.class);
    assertThat(millisOfWritesFor(10_000))
        .filteredOn(millis -> millis > PROMPT_MILLIS)
        .hasSize(4)
        .allMatch(millis -> millis < 300);
  }

  @Test
  void aClientGoesBackToCollectedRepliesAfterAPause() {
    script.network.drop("0>c", ToClient.Collected.class);
    script.write(1);
    script.network.heal();
    script.runBriefly();
    script.write(1);
    script.network.clearRecorded();
    script.write(1);
    assertThat(script.network.sent("0>c", ToClient.Collected.class)).hasSize(1);
  }

  /** The oracle fails the test if the client accepts the false result. */
  @Test
  void aFalseResultUnderTrueMacsCostsOneRoundTrip() {
    tamper(real -> new ToClient.Collected(withResults(real.reply(), LIE), real.macs(), 0));
    assertThat(script.millisOf(() -> script.write(1))).isLessThan(2 * Protocol.TICK_MILLIS);
    assertThat(script.network.sent("c>*", ToReplica.AskReply.class)).isNotEmpty();
    assertThat(script.network.sent("c>*", ToReplica.Submit.class))
        .noneMatch(ToReplica.Submit::retry);
  }

  @Test
  void theMacsOfAnEarlierReplyCompleteNoLaterCall() {
    script.write(1);
    ToClient.Collected old = script.network.last("0>c", ToClient.Collected.class);
    assertCompletesNothing(real -> new ToClient.Collected(
        new ToClient.Reply(
            0,
            old.reply().position(),
            old.reply().commitLevel(),
            old.reply().session(),
            real.reply().first(),
            old.reply().results()),
        old.macs(),
        0));
  }

  @Test
  void aMacCountsOnlyForTheBackupThatMadeIt() {
    assertCompletesNothing(real -> {
      ToClient.ReplyMac mac = real.macs().get(0);
      return new ToClient.Collected(
          real.reply(),
          script.cluster().replicas().stream()
              .filter(replica -> !replica.equals(mac.replica()))
              .map(replica -> new ToClient.ReplyMac(replica, mac.commitLevel(), mac.mac()))
              .toList(),
          0);
    });
  }

  /** With the primary's, one final reply of a backup would complete the call. */
  @Test
  void aSpeculativeReplyCannotBePassedOffAsFinal() {
    assumeTrue(protocol.speculates(), "only such a protocol's first replies are never final");
    script.network.drop("345>0", PeerMessage.ReplyMacs.class);
    assertCompletesNothing(real -> new ToClient.Collected(
        asFinal(real.reply()),
        real.macs().stream()
            .map(mac -> new ToClient.ReplyMac(mac.replica(), CommitLevel.FINAL, mac.mac()))
            .toList(),
        0));
  }

  /** Replica 1's final reply comes first, and then the primary shows its speculative one. */
  @Test
  void anOldMacDoesNotUndoAReplyThatCameDirectly() {
    assumeTrue(protocol.speculates(), "only such a protocol's first replies are never final");
    SimClient.SimCall call = writeWithoutReplies();
    ToClient.Collected real = script.network.last("0>c", ToClient.Collected.class);
    PeerMessage.ReplyMacs macs = script.network.last("1>0", PeerMessage.ReplyMacs.class);
    ToClient.ReplyMac old = new ToClient.ReplyMac(
        new ReplicaId(1), macs.commitLevel(), macs.entries().get(0).mac());
    script.injectAtClients(1, asFinal(real.reply()));
    script.injectAtClients(0, new ToClient.Collected(real.reply(), List.of(old), 0));
    assertThat(call.outcome()).isEmpty();
    script.injectAtClients(2, asFinal(real.reply()));
    assertThat(call.outcome()).isPresent();
  }

  @Test
  void onlyTheFirstCollectedReplyToAnEnvelopeIsLookedAt() {
    SimClient.SimCall call = writeWithoutReplies();
    ToClient.Collected real = script.network.last("0>c", ToClient.Collected.class);
    script.injectAtClients(0, new ToClient.Collected(real.reply(), List.of(), 0));
    script.injectAtClients(0, real);
    assertThat(call.outcome()).isEmpty();
  }

  @Test
  void aCollectedReplyOfAnotherEpochIsNotCounted() {
    SimClient.SimCall call = writeWithoutReplies();
    ToClient.Reply real =
        asFinal(script.network.last("0>c", ToClient.Collected.class).reply());
    ToClient.Reply later = new ToClient.Reply(
        1, real.position(), real.commitLevel(), real.session(), real.first(), real.results());
    script.injectAtClients(1, real);
    script.injectAtClients(0, new ToClient.Collected(later, List.of(), 0));
    assertThat(call.outcome()).isEmpty();
  }

  /**
   * A false collected reply makes the client ask all replicas before any has executed the write.
   * They must reply directly once they have, although they had no reply to give when they were
   * asked.
   */
  @Test
  void backupsThatExecuteLateReplyDirectlyOnceTheClientHasAsked() {

    SimClient.SimCall call = script.oracle.write(script.client, false, 0);
    Envelope.Header header =
        script.network.last("c>0", ToReplica.Submit.class).envelope().header();
    ToClient.Reply early = new ToClient.Reply(
        0,
        new Position(0, script.sim.executed(0) + 1, Digest.of(Bytes.EMPTY)),
        CommitLevel.FINAL,
        header.session(),
        header.first(),
        LIE);
    script.sim.replica(0).pause(5);
    script.injectAtClients(0, new ToClient.Collected(early, List.of(), 0));
    assertThat(script.millisOf(() -> script.complete(call))).isLessThan(5 + PROMPT_MILLIS);
  }

  /**
   * Replica 0 has been replaced, and hides that from the client. It forwards the client's envelope,
   * and sends its own reply first, in the old view. With the new primary's that completes the call,
   * so only one replica has reported the new view. If all replies were collected like this, replica
   * 0 could hold back every call of the client.
   */
  @Test
  void aReplacedPrimaryCannotKeepAClientInItsView() {
    script.forceViewChange(0, script.allBut());
    script.network.drop("*>c", ToClient.Reply.class).clearRecorded();
    SimClient.SimCall call = script.oracle.write(script.client, false, 0);
    script.sim.await(
        "the new primary has replied",
        () -> !script.network.sent("1>c", ToClient.Reply.class).isEmpty());
    ToClient.Reply real = asFinal(script.network.last("1>c", ToClient.Reply.class));
    Position old = new Position(0, real.position().slot(), real.position().history());

    script.injectAtClients(
        0,
        new ToClient.Reply(
            0, old, CommitLevel.FINAL, real.session(), real.first(), real.results()));
    script.injectAtClients(1, new ToClient.Collected(real, List.of(), 0));
    assertThat(call.outcome()).isPresent();
    script.sim.scheduler().runFor(20);
    script.network.heal();
    script.write(1);
    script.write(1);

    assertThat(script
            .network
            .last("c>0", ToReplica.Submit.class)
            .envelope()
            .header()
            .mayCollect())
        .isFalse();
    assertThat(script
            .network
            .last("c>1", ToReplica.Submit.class)
            .envelope()
            .header()
            .mayCollect())
        .isTrue();
  }

  /** The client would hash such a result once for each MAC in the message. */
  @Test
  void aCollectedReplyWithALargeResultIsRefused() {
    writeWithoutReplies();
    ToClient.Collected real = script.network.last("0>c", ToClient.Collected.class);
    EncodedResults large = EncodedResults.whole(Bytes.of(new byte[EncodedResults.SMALL_BYTES + 1]));

    script.injectAtClients(
        1, new ToClient.Collected(withResults(real.reply(), large), real.macs(), 0));

    assertThat(script.sim.network().rejections())
        .singleElement()
        .asString()
        .endsWith("rejected replica 1: a collected reply has large results");
  }

  @Test
  void aBackupThatSendsNoMacsCostsNoResend() {
    script.network.drop("1>0", PeerMessage.ReplyMacs.class);
    assertThat(script.millisOf(() -> script.write(1))).isLessThan(150);
    assertThat(script.millisOf(() -> script.write(1))).isLessThan(PROMPT_MILLIS);
  }

  /**
   * Replica 1 delays its MACs by less than the primary waits. The client gets all replies at once,
   * and must still notice the lag and turn to the slow path.
   */
  @Test
  void aBackupThatDelaysItsMacsDoesNotSlowEveryCall() {
    ReplicaId slow = new ReplicaId(1);
    script.sim.network().setFilter((from, to, bytes) -> {
      boolean isDelayed =
          from.equals(slow) && to.equals(PRIMARY) && bytes[0] == PeerMessage.REPLY_MACS;
      if (isDelayed) {
        script.sim.scheduler().after(40_000, () -> script.sim.replica(0).injectFromAPeer(bytes));
      }
      return !isDelayed;
    });
    List<Long> millis = millisOfWritesFor(3_000);
    assertThat(millis).filteredOn(each -> each >= 40).hasSizeLessThan(millis.size() / 2);
  }

  /** The designated replier sends the whole result itself, so the primary carries only its hash. */
  @Test
  void aLargeResultComesFromOneReplicaOnly() {
    ScriptedCluster fresh = cluster(ExecutionRules.LATEST);
    Bytes large = Bytes.of(new byte[2 * EncodedResults.SMALL_BYTES]);
    fresh
        .sim
        .replicas()
        .forEach(replica -> replica.build().setService(() -> new ConstantService(large)));
    script = start(fresh);
    SimClient.SimCall call =
        script.client.call(new Operation(Operation.Kind.COMMAND, Bytes.EMPTY), outcome -> {});
    assertThat(script.millisOf(() -> script.complete(call))).isLessThan(PROMPT_MILLIS);
    assertThat(script
            .network
            .last("0>c", ToClient.Collected.class)
            .reply()
            .results()
            .isWhole())
        .isFalse();
    assertThat(script.network.all("*>c"))
        .filteredOn(ToClient.Reply.class::isInstance)
        .hasSize(1);
    assertThat(script.network.sent("c>*", ToReplica.AskReply.class)).isEmpty();
  }

  @Test
  void aWitnessThatLeadsUnderExecutionVersion1CollectsNothing() {
    assumeTrue(protocol.maxWitnesses(1) > 0, "the protocol has no witnesses");
    script = start(cluster(ExecutionRules.VERSION_1));
    for (long view = 0; view < 3; view++) {
      script.forceViewChange(view, script.allBut());
    }
    script.write(1);
    script.sim.scheduler().runFor(3_000);
    script.network.clearRecorded();
    script.write(1);
    assertThat(script.network.last("3>0", PeerMessage.Offer.class).batch().certificates())
        .isNotEmpty();
    assertThat(script.network.sent("*>*", PeerMessage.ReplyMacs.class)).isEmpty();
  }

  private ScriptedCluster cluster(ExecutionRules rules) {
    return new ScriptedCluster(
        new SimKeys(
            protocol,
            1,
            protocol.maxWitnesses(1),
            CheckpointInterval.DEFAULT,
            UsigForm.HMAC,
            0,
            UsigBackend.NONSECURE,
            rules),
        1,
        40_000);
  }

  /** Starts the replicas, and opens the client's session. */
  private static ScriptedCluster start(ScriptedCluster script) {
    script.sim.setVouching(new VouchingThresholds(1, 1, 5_000));
    script.startAllBut().sim.scheduler().runFor(200);
    script.complete(script.client.call(Operation.NOTHING, outcome -> {}));
    script.sim.scheduler().runFor(200);
    script.network.clearRecorded();
    return script;
  }

  /** Makes a write every 100 ms, and returns how long each took. */
  private List<Long> millisOfWritesFor(long millis) {
    List<Long> each = new ArrayList<>();
    for (long end = script.sim.scheduler().millis() + millis;
        script.sim.scheduler().millis() < end; ) {
      each.add(script.millisOf(() -> script.write(1)));
      script.sim.scheduler().runFor(100);
    }
    return each;
  }

  /** Has the client get a changed copy of each collected reply, in place of the real one. */
  private void tamper(UnaryOperator<ToClient.Collected> change) {
    script.sim.network().setFilter((from, to, bytes) -> {
      if (script.network.decode(from, to, bytes) instanceof ToClient.Collected real) {
        script.sim.scheduler().after(0, () -> script.injectAtClients(0, change.apply(real)));
        return false;
      }
      return script.network.passes(from, to, bytes);
    });
  }

  /** Makes a write whose replies are all lost, and waits until the primary has collected them. */
  private SimClient.SimCall writeWithoutReplies() {
    script.network.drop("*>c", ToClient.Reply.class, ToClient.Collected.class).clearRecorded();
    SimClient.SimCall call = script.oracle.write(script.client, false, 0);
    script.sim.await(
        "the primary has collected the replies",
        () -> !script.network.sent("0>c", ToClient.Collected.class).isEmpty());
    return call;
  }

  /** Asserts that a write does not complete on a changed collected reply, but does in the end. */
  private void assertCompletesNothing(UnaryOperator<ToClient.Collected> change) {
    SimClient.SimCall call = writeWithoutReplies();
    script.injectAtClients(0, change.apply(script.network.last("0>c", ToClient.Collected.class)));
    assertThat(call.outcome()).isEmpty();
    script.network.heal();
    script.complete(call);
  }

  private static ToClient.Reply withResults(ToClient.Reply reply, EncodedResults results) {
    return new ToClient.Reply(
        reply.epoch(),
        reply.position(),
        reply.commitLevel(),
        reply.session(),
        reply.first(),
        results);
  }

  private static ToClient.Reply asFinal(ToClient.Reply reply) {
    return new ToClient.Reply(
        reply.epoch(),
        reply.position(),
        CommitLevel.FINAL,
        reply.session(),
        reply.first(),
        reply.results());
  }
}
