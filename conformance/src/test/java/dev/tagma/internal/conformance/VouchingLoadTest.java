package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.message.Vouch;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.BitSet;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests that the primary, with its default thresholds, uses vouching and collected replies only
 * while they pay.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class VouchingLoadTest {
  private final ScriptedCluster script;
  private final Crowd crowd;

  VouchingLoadTest(ProtocolKind protocol) {
    script = new ScriptedCluster(protocol, 1, 1, CheckpointInterval.DEFAULT).startAllBut();
    crowd = new Crowd(script);
  }

  @Test
  void mostEnvelopesOfACrowdNeedNoSignatureCheckAndGetOneReply() {
    crowd.runFor(100);
    assertThat(vouchedEnvelopes()).isGreaterThan(crowd.completed() * 3 / 4);
    assertThat(script.network.sent("0>c", ToClient.Collected.class))
        .hasSizeGreaterThan((int) crowd.completed() * 3 / 4);
    assertThat(script.network.sent("1>c", ToClient.Reply.class))
        .hasSizeLessThan((int) crowd.completed() / 4);
    assertThat(script.network.sent("c>*", ToReplica.Submit.class))
        .noneMatch(ToReplica.Submit::retry);
  }

  /** The lone write comes at once, while the primary still leaves signatures unchecked. */
  @Test
  void aLoneCallAfterACrowdTakesTheMessageDelaysOfAnIdleCluster() {
    script.write(1);
    // Every eighth result is large. The lone write must not get one, since it would then wait for
    // the designated replier, which may be MinBFT's primary.
    long commands = 1;
    do {
      crowd.runFor(30);
      commands += crowd.completed();
    } while ((commands + 1) % 8 == 7);
    assertThat(vouchedEnvelopes()).isPositive();
    script.sim.scheduler().runFor(5);
    script.network.clearRecorded();
    script.sim.network().setLatency(30_000);

    long millis = script.millisOf(() -> script.write(1));
    assertThat(Math.round(millis / 30.0))
        .isEqualTo(script.cluster().protocol() == ProtocolKind.PBFT ? 4 : 3);
    assertThat(script.network.sent("0>*", PeerMessage.AskToVouch.class)).isEmpty();
  }

  /** A round trip of 40 ms costs far more than checking the signatures of the whole crowd. */
  @Test
  @Tag("long")
  void distantBackupsAreAskedEverMoreRarely() {
    script.sim.network().setLatency(20_000);
    crowd.runFor(4_000);
    assertThat(vouchedEnvelopes()).isPositive().isLessThan(crowd.completed() / 3);
  }

  @Test
  void backupsThatDoNotAnswerCostTwoTicksAndAreThenLeftAlone() {
    script.network.drop("*>0", PeerMessage.Vouched.class);
    crowd.runFor(300);
    assertThat(script.network.sent("0>1", PeerMessage.AskToVouch.class)).hasSizeBetween(1, 2);
    assertThat(crowd.slowestMillis()).isLessThan(200);
    assertThat(script.network.sent("c>*", ToReplica.Submit.class))
        .noneMatch(ToReplica.Submit::retry);
  }

  /**
   * The flood starts vouching, never fills a list, and always has envelopes in unexecuted slots.
   */
  @Test
  void aFloodWithoutMacsDoesNotMakeALoneCallWaitForAList() {
    script.write(1);
    ScriptedSender flooder = script.newSender(SimKeys.WRITERS.get(1));
    IntStream.range(0, 1_000)
        .forEach(i ->
            flooder.sendBytes(new ToReplica.Submit(false, script.envelope("r" + i)).encode(), 0));
    script.sim.scheduler().runFor(2);
    assertThat(script.millisOf(() -> script.write(4))).isLessThan(40);
  }

  /** Replica 1 answers each list at once, ahead of the others, and vouches for nothing. */
  @Test
  void aBackupThatRefusesEverythingDoesNotStopVouching() {
    ReplicaId liar = new ReplicaId(1);
    script.network.drop("1>0", PeerMessage.Vouched.class);
    script.sim.network().setFilter((from, to, bytes) -> {
      if (to.equals(liar)
          && script.network.decode(from, to, bytes) instanceof PeerMessage.AskToVouch ask) {
        Digest list = EnvelopeId.digestOf(ask.list());
        Vouch nothing = Vouch.sign(script.sim.keyring(liar), liar, list, new BitSet());
        script
            .sim
            .scheduler()
            .after(
                0,
                () -> script
                    .sim
                    .replica(0)
                    .injectFromAPeer(new PeerMessage.Vouched(list, nothing).encode()));
      }
      return script.network.passes(from, to, bytes);
    });
    crowd.runFor(100);
    assertThat(script.sim.network().rejections()).isEmpty();
    assertThat(vouchedEnvelopes()).isGreaterThan(crowd.completed() * 3 / 4);
  }

  private long vouchedEnvelopes() {
    return script.network.sent("0>1", PeerMessage.Offer.class).stream()
        .flatMap(offer -> offer.batch().certificates().stream())
        .distinct()
        .mapToLong(certificate -> certificate.covered(script.cluster()).size())
        .sum();
  }
}
