package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.EnvelopeId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.message.Vouch;
import dev.tagma.internal.message.VouchCertificate;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.VouchingThresholds;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Attacks on vouching by clients, backups and the primary. The primary asks the backups to vouch
 * for every envelope that has MACs, and f is 2, so that some vouches can be too few.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class VouchingTest {
  private static final String BAD_ENVELOPE = "an envelope is badly signed";
  private static final String BAD_VOUCH = "a message is badly signed";
  private static final BitSet FIRST = BitSet.valueOf(new long[] {1});

  private final ScriptedCluster script;
  private final Simulation sim;
  private final MacSender rogue;

  VouchingTest(ProtocolKind protocol) {
    script = new ScriptedCluster(protocol, 2);
    sim = script.sim;
    sim.setVouching(new VouchingThresholds(1, 1, 5_000));
    script.startAllBut();
    rogue = new MacSender(script, SimKeys.FAULTY_CLIENT);
  }

  @Test
  void anEnvelopeWithTooFewGoodMacsRunsOnlyIfItsSignatureIsGood() {
    rogue.submit(rogue.signed(0), 0, 1);
    rogue.submit(rogue.badlySigned(), 0, 1);
    settle();
    assertThat(sim.network().rejections())
        .containsExactly("replica 0 rejected client 'rogue': " + BAD_ENVELOPE);
    assertCommandsAfterOneMore(2);
  }

  /**
   * Only the certificate makes the batch valid. Replica 3 fetches it as a laggard, all replicas
   * replay it from their logs, and a view change carries it over.
   */
  @Test
  void aVouchedEnvelopeWithABadSignatureSurvivesCatchUpReplayAndAViewChange() {
    sim.replica(3).kill();
    rogue.submit(rogue.badlySigned(), 1, 2);
    settle();
    sim.replica(3).start();
    sim.await("replica 3 has caught up", () -> sim.executed(3) == 1);
    sim.replicas().forEach(SimReplica::cutPower);
    sim.heal();
    settle();
    script.forceViewChange(0, script.allBut());
    assertCommandsAfterOneMore(2);
    assertThat(sim.network().rejections()).isEmpty();
  }

  @Test
  void anOfflineBackupAcceptsAVouchedEnvelopeWithABadSignature() throws IOException {
    rogue.submit(rogue.badlySigned(), 1, 2);
    settle();
    script.write(1);
    assertThat(script.oracle.commandsExecuted()).isEqualTo(2);
    sim.replicas().forEach(SimReplica::cutPower);
    OfflineStateRebuilderTest.rebuildAndCheck(sim, script.oracle, machine -> true);
  }

  /** If replica 0 forwarded the envelope, the new primary would close their connection. */
  @Test
  void aDeposedPrimaryDoesNotForwardAVouchedEnvelopeFromItsPool() {
    stallProposals();
    rogue.submit(rogue.badlySigned(), 1, 2);
    settle();
    script.forceViewChange(0, script.allBut());
    script.finish();
    assertThat(sim.network().rejections()).isEmpty();
  }

  @Test
  void aDeposedPrimaryDoesNotForwardAnEnvelopeWhoseVouchesComeLate() {
    IntStream.of(script.allBut(0)).forEach(index -> sim.replica(index).pause(20));
    rogue.submit(rogue.badlySigned(), 1, 2);
    sim.scheduler().runFor(5);
    script.forceViewChange(0, script.allBut());
    assertThat(script.network.sent("*>0", PeerMessage.Vouched.class)).isNotEmpty();
    assertCommandsAfterOneMore(1);
    assertThat(sim.network().rejections()).isEmpty();
  }

  @Test
  void aBackupNeitherForwardsNorComplainsForGoodMacsWithABadSignature() {
    Envelope envelope = rogue.badlySigned();
    Encoder macs = new Encoder();
    IntStream.of(script.allBut()).forEach(index -> macs.raw(rogue.mac(index, envelope)));
    for (boolean retry : List.of(false, true)) {
      rogue.send(new ToReplica.Submit(retry, envelope, macs.toBytes()), 1);
      settle();
    }
    assertThat(sim.network().rejections())
        .hasSize(2)
        .containsOnly("replica 1 rejected client 'rogue': " + BAD_ENVELOPE);
    assertThat(script.network.sent("*>*", PeerMessage.Forward.class)).isEmpty();
  }

  @Test
  void thePrimaryDoesNotVouchForAnEnvelopeInAnotherClientsName() {
    rogue.submit(script.forgedBatch().envelopes().get(0), 1, 2);
    settle();
    assertThat(sim.network().rejections())
        .containsExactly("replica 0 rejected client 'rogue': it sent another client's envelope");
    assertThat(script.network.sent("0>*", PeerMessage.AskToVouch.class)).isEmpty();
  }

  @Test
  void anEnvelopeWithoutMacsDoesNotOvertakeOneThatWaitsForVouches() {
    rogue.submit(rogue.signed(0), 1, 2);
    rogue.send(new ToReplica.Submit(false, rogue.signed(0)), 0);
    rogue.submit(rogue.signed(0));
    rogue.submit(rogue.signed(0), 1, 2);
    settle();
    assertCommandsAfterOneMore(5);
  }

  /**
   * Replicas 3 and 4 never vouch, so a list with a bad MAC is not answered by all. The rogue's good
   * envelopes make up for each such wait in the primary's balance, so vouching never pauses.
   */
  @Test
  void badMacsAndSilentBackupsTogetherDelayFewCalls() {
    script.write(1);
    script.network.drop("34>0", PeerMessage.Vouched.class);
    List<Long> millis = new ArrayList<>();
    for (int round = 0; round < 10; round++) {
      IntStream.range(0, 8).forEach(i -> rogue.submit(rogue.signed(0), 1, 2));
      sim.scheduler().runFor(20);
      rogue.submit(rogue.signed(0));
      sim.scheduler().runFor(1);
      millis.add(script.millisOf(() -> script.write(1)));
    }

    assertThat(millis).filteredOn(each -> each >= 40).hasSize(1);
  }

  /** Each envelope is a list of its own, and all of them wait for the same batch. */
  @Test
  void noBatchNeedsMoreCertificatesThanItMayCarry() {
    stallProposals();
    for (int i = 0; i < Limits.BATCH_VOUCH_CERTIFICATES + 2; i++) {
      rogue.submit(rogue.signed(0), 1, 2);
      sim.scheduler().runFor(Protocol.TICK_MILLIS);
    }
    script.runBriefly();
    assertThat(script.network.last("0>1", PeerMessage.Offer.class).batch().certificates())
        .hasSize(Limits.BATCH_VOUCH_CERTIFICATES);

    rogue.submit(rogue.badlySigned(), 1, 2);
    settle();
    assertCommandsAfterOneMore(Limits.BATCH_VOUCH_CERTIFICATES + 5);
    assertThat(sim.network().rejections()).isEmpty();
  }

  @Test
  void aCompactBatchCarriesItsCertificates() {
    stallProposals();
    rogue.submit(rogue.badlySigned(), 1, 2);
    rogue.send(
        new ToReplica.SubmitToAll(rogue.signed(LinearizabilityOracle.LARGE_BYTES)),
        script.allBut());
    script.runBriefly();
    assertThat(script.network.last("0>1", PeerMessage.CompactBatch.class).rest().certificates())
        .hasSize(1);
    assertThat(script.network.sent("*>*", PeerMessage.WantBatches.class)).isEmpty();
    assertCommandsAfterOneMore(4);
  }

  /** Replica 1 is Byzantine, and its vouch arrives twice before any other. */
  @Test
  void thePrimaryCountsABackupsVouchOnceAndOnlyIfItIsValidlySigned() {
    ScriptedIntruder backup = ScriptedIntruders.takeOver(script, 1);
    script.network.drop("0>*", PeerMessage.AskToVouch.class);
    settle();
    Envelope envelope = rogue.signed(0);
    Digest list = EnvelopeId.digestOf(List.of(EnvelopeId.of(envelope)));
    Vouch real = vouch(1, List.of(EnvelopeId.of(envelope)));
    Vouch otherList = vouch(1, List.of());
    rogue.submit(envelope);
    sim.scheduler().runFor(5);
    Stream.of(real, real, otherList)
        .forEach(each -> backup.sendBytes(new PeerMessage.Vouched(list, each).encode(), 0));
    settle();
    assertThat(sim.network().rejections())
        .containsExactly("replica 0 rejected replica 1: " + BAD_VOUCH);
    assertThat(script.network.last("0>2", PeerMessage.Offer.class).batch().certificates())
        .isEmpty();
  }

  @Test
  void aFloodOfListsFromOnePeerTakesTurnsWithTheOthersMessages() {
    script.write(1);
    ScriptedIntruder flooder = ScriptedIntruders.takeOver(script, 4);
    script.write(2);
    byte[] ask = new PeerMessage.AskToVouch(List.of(), List.of()).encode();
    IntStream.range(0, 2_000).forEach(i -> flooder.sendBytes(ask, 0));
    sim.scheduler().runFor(2);
    script.write(1);
    assertThat(script.network.all("0>4"))
        .filteredOn(PeerMessage.Vouched.class::isInstance)
        .hasSizeBetween(1, 1_000);
  }

  @Test
  void tooFewDifferentVouchesProveNothing() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    Envelope forged = forged();
    List<EnvelopeId> list = List.of(EnvelopeId.of(forged));
    List<Vouch> vouches = List.of(vouch(0, list), vouch(4, list), vouch(4, list));
    assertRefused(primary, forged, list, vouches, "too few replicas vouch for a list of envelopes");
  }

  /**
   * Replica 1 vouches for the rogue's own envelope, and the primary shows that for a forged one.
   */
  @Test
  void aVouchForAnotherListProvesNothing() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    Envelope own = rogue.signed(0);
    Vouch real = ask(primary, EnvelopeId.of(own), rogue.mac(1, own));
    assertThat(real.vouched()).isEqualTo(FIRST);
    assertRefusedWithTwoLiars(primary, forged(), real, BAD_VOUCH);
  }

  @Test
  void aVouchWithoutTheEnvelopesBitProvesNothingAndItsBitsCannotBeChanged() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    Envelope forged = forged();
    Vouch refusal = ask(primary, EnvelopeId.of(forged), rogue.mac(1, forged));
    assertRefusedWithTwoLiars(primary, forged, refusal, BAD_ENVELOPE);
    assertRefusedWithTwoLiars(
        primary, forged, new Vouch(Bytes.of(FIRST.toByteArray()), refusal.signature()), BAD_VOUCH);
  }

  /**
   * The rogue puts its MAC on an envelope that names a correct client, and the primary tells
   * replica 1 that the envelope is the rogue's. Replica 1 sees only the digest, and vouches.
   */
  @Test
  void aVouchForOneClientProvesNothingOfAnEnvelopeThatNamesAnother() {
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    Envelope forged = forged();
    List<EnvelopeId> list = List.of(new EnvelopeId(SimKeys.FAULTY_CLIENT, forged.digest()));
    Vouch real = ask(primary, list.get(0), rogue.mac(1, forged));
    assertThat(real.vouched()).isEqualTo(FIRST);
    assertRefused(
        primary, forged, list, List.of(vouch(0, list), vouch(4, list), real), BAD_ENVELOPE);
  }

  @Test
  void anAdminsEnvelopeNeedsItsSignatureWhoeverVouches() {
    MacSender admin = new MacSender(script, SimKeys.ADMIN);
    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    Envelope envelope = admin.badlySigned();
    List<EnvelopeId> list = List.of(EnvelopeId.of(envelope));
    assertThat(ask(primary, list.get(0), admin.mac(1, envelope)).vouched().isEmpty())
        .isTrue();
    assertRefusedWithTwoLiars(primary, envelope, vouch(1, list), BAD_ENVELOPE);
  }

  @Test
  void neitherMacsNorVouchesOutlastTheirEpoch() {
    Envelope envelope = rogue.badlySigned();
    Vouch old = vouch(1, List.of(EnvelopeId.of(envelope)));
    ScriptedAdmin admin = new ScriptedAdmin(script);
    admin.submitAndAwaitEpoch(admin.prepare(admin.plan().setFirstPrimary(0)));
    script.runBriefly();

    ScriptedIntruder primary = ScriptedIntruders.takeOver(script, 0);
    assertThat(ask(primary, EnvelopeId.of(envelope), rogue.mac(1, envelope))
            .vouched()
            .isEmpty())
        .isTrue();
    assertRefusedWithTwoLiars(primary, envelope, old, BAD_VOUCH);
  }

  /** Keeps the primary from proposing for 1.1 s, after one more batch with one command. */
  private void stallProposals() {
    sim.replica(0).pauseStage("log", 1_100);
    rogue.submit(rogue.signed(0), 1, 2);
    sim.scheduler().runFor(20);
  }

  private void settle() {
    sim.scheduler().runFor(200);
  }

  /** Completes one more write, and asserts how many commands have taken effect with it. */
  private void assertCommandsAfterOneMore(long commands) {
    script.finish();
    assertThat(script.oracle.commandsExecuted()).isEqualTo(commands);
  }

  private Envelope forged() {
    return script.forgedBatch().envelopes().get(0);
  }

  /** Returns a replica's vouch for the first envelope of a list, made with its stolen key. */
  private Vouch vouch(int replica, List<EnvelopeId> list) {
    ReplicaId id = new ReplicaId(replica);
    return Vouch.sign(sim.keyring(id), id, EnvelopeId.digestOf(list), FIRST);
  }

  /** Asks replica 1 to vouch for one envelope, and returns its answer. */
  private Vouch ask(ScriptedIntruder primary, EnvelopeId envelope, Bytes mac) {
    primary.sendBytes(new PeerMessage.AskToVouch(List.of(envelope), List.of(mac)).encode(), 1);
    settle();
    return script.network.last("1>0", PeerMessage.Vouched.class).vouch();
  }

  /** Like {@link #assertRefused}, with the vouches of replicas 0 and 4 and one other. */
  private void assertRefusedWithTwoLiars(
      ScriptedIntruder primary, Envelope envelope, Vouch third, String reason) {
    List<EnvelopeId> list = List.of(EnvelopeId.of(envelope));
    assertRefused(primary, envelope, list, List.of(vouch(0, list), vouch(4, list), third), reason);
  }

  /** Has the primary propose an envelope under a certificate, which replica 2 must reject. */
  private void assertRefused(
      ScriptedIntruder primary,
      Envelope envelope,
      List<EnvelopeId> list,
      List<Vouch> vouches,
      String reason) {
    sim.network().rejections().clear();
    primary.propose(
        new Batch(
            script.now(),
            Batch.NULL.seed(),
            List.of(envelope),
            List.of(new VouchCertificate(list, vouches))),
        script.allBut(0));
    settle();
    script.oracle.verify();
    assertThat(sim.network().rejections()).contains("replica 2 rejected replica 0: " + reason);
    assertThat(script.oracle.commandsExecuted()).isZero();
  }
}
