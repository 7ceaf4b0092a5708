package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.KeyRenewal;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.execution.reconfig.RenewalTally;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.replica.peer.Complaint;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.PeerMessage.NewKey;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.RecoveryScripts;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import dev.tagma.internal.sim.script.TallyService;
import dev.tagma.internal.usig.Usig;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Scripted attacks on proactive recovery. An intruder has broken into replica 1, the victim. It
 * keeps the victim's keys, and whatever it had the victim's trusted counter certify. None of that
 * may count after the victim's recovery, or keep the victim from recovering.
 *
 * <p>A key renewal travels in a {@link NewKey} message. A test that ends by stopping replica 2
 * shows that the victim votes again, since the last write then needs it.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class StolenKeysTest {
  private static final ReplicaId VICTIM = new ReplicaId(1);
  /** The replica that the intruder breaks into once the first victim has recovered. */
  private static final ReplicaId NEXT_VICTIM = new ReplicaId(2);

  private final ProtocolKind protocol;
  private ScriptedCluster s;
  private SimReplica victim;

  StolenKeysTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = RecoveryScripts.startCluster(protocol, UsigBackend.DAEMON);
    victim = s.sim.replica(1);
    s.write(2);
    s.runBriefly();
  }

  /**
   * After the victim's recovery, the intruder takes over replica 2. It sends replica 2's complaint
   * together with a complaint under the victim's old keys, signed once for the old epoch and once
   * for the new. Two valid complaints would end the view, so both messages must be rejected.
   */
  @Test
  void stolenKeysAndTheNextVictimsKeysDoNotMakeTwoComplaints() {
    Keyring stolen = s.sim.keyring(VICTIM);
    recoverVictim();
    ScriptedSender intruder = takeOver(NEXT_VICTIM);
    Complaint own = Complaint.sign(s.sim.keyring(NEXT_VICTIM), NEXT_VICTIM, 0);

    for (Keyring old : List.of(stolen, stolen.forEpoch(s.cluster()))) {
      intruder.sendBytes(
          new PeerMessage.Complained(List.of(own, Complaint.sign(old, VICTIM, 0))).encode(), 0);
      s.runBriefly();
    }

    assertThat(s.sim.network().rejections()).hasSize(2);
    assertThat(s.view(0)).isZero();
    s.finish();
  }

  /**
   * The intruder forges a certificate for epoch 2, with replica 2's keys and the victim's old keys.
   * A client that knows epoch 1 must refuse it. The same certificate passes with the victim's fresh
   * keys, which shows that only the old keys make it fail.
   */
  @Test
  void stolenKeysDoNotProveAnEpochToAClientThatHasSeenTheRecovery() {
    Keyring stolen = s.sim.keyring(VICTIM);
    recoverVictim();
    s.write(1);
    EpochChain known = s.client.epochs();
    EpochCertificate.Closing closing = new EpochCertificate.Closing(
        new ConfigBuilder(known.current()).buildChange(),
        known.current().initialCheckpoint().orElseThrow());
    Signature next =
        Signature.of(s.sim.keyring(NEXT_VICTIM), NEXT_VICTIM, SignatureDomain.HANDOVER, closing);
    Function<Keyring, EpochCertificate> forged = keys -> new EpochCertificate(
        closing, List.of(next, Signature.of(keys, VICTIM, SignatureDomain.HANDOVER, closing)));

    assertThat(known.number()).isEqualTo(1);
    assertThatThrownBy(
            () -> known.append(forged.apply(stolen.forEpoch(known.current())), SimKeys.SCHEME))
        .isInstanceOf(MalformedException.class);
    assertThat(known.append(forged.apply(s.sim.keyring(VICTIM)), SimKeys.SCHEME).number())
        .isEqualTo(2);
  }

  @Test
  void aConnectionUnderStolenKeysCarriesNoProtocolMessage() {
    recoverVictim();
    ScriptedSender thief = s.newSender(new RetiredReplicaId(VICTIM));

    thief.sendBytes(new PeerMessage.SteppingDown(0).encode(), 0);
    s.runBriefly();
    assertThat(s.sim.network().rejections()).hasSize(1);
  }

  /**
   * Before the victim's recovery, the intruder has the counter certify a key renewal for epoch 1,
   * which has not begun yet. It sends that renewal once the recovery has begun epoch 1. The USIG
   * certificate is valid, so replicas vote for the renewal. The votes must have no effect, because
   * its counter value is below that of the victim's own renewal.
   */
  @Test
  void whatTheCounterCertifiedForALaterEpochIsOfNoUse() {
    victim.kill();
    NewKey saved = certifyKeyRenewal(victim.externalCounter(), 1);
    recoverVictim();
    s.sim.scheduler().runFor(2 * RenewalTally.INTERVAL_MILLIS);

    sendOnRekeyConnections(s.newSender(new RetiredReplicaId(VICTIM)), saved, 30);

    assertThat(s.network.sent("0>*", PeerMessage.RenewalVoted.class))
        .anyMatch(voted -> RenewalVote.fromEnvelope(voted.envelope(), s.cluster())
            .approved()
            .filter(renewal -> renewal.keys().equals(saved.keys()))
            .isPresent());
    assertThat(s.cluster().epoch()).isEqualTo(1);
    s.finish();
  }

  /**
   * The intruder uses the victim's counter to renew the victim's replica id to keys that only the
   * intruder has. The recovering victim has no keys that the new epoch names, and must get its
   * replica id back over rekey connections.
   */
  @Test
  void aReplicaIdThatTheIntruderTookJustBeforeTheRecoveryIsWonBack() {
    ScriptedSender intruder = takeOver(VICTIM);
    NewKey intrudersRenewal = certifyKeyRenewal(victim.externalCounter(), 0);
    intruder.sendBytes(intrudersRenewal.encode(), s.allBut(1));
    s.sim.await("the intruder has the victim's replica id", () -> s.cluster().epoch() == 1);
    assertThat(s.cluster().keysOf(VICTIM)).isEqualTo(intrudersRenewal.keys());
    intruder.leave();

    assertThat(recoverVictim()).contains("epoch 2", "gave its replica id to keys");

    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  /**
   * The intruder renews the victim's replica id to keys of its own in two epochs in a row. So
   * neither the current epoch nor the one before it names any keys that the victim has.
   */
  @Test
  void aReplicaIdWhoseKeysTheIntruderHasRenewedTwiceIsWonBack() {
    ScriptedSender intruder = takeOver(VICTIM);
    for (long epoch = 0; epoch < 2; epoch++) {
      NewKey intrudersRenewal = certifyKeyRenewal(victim.externalCounter(), epoch);
      sendOnRekeyConnections(intruder, intrudersRenewal, 50);
      assertThat(s.cluster().keysOf(VICTIM)).isEqualTo(intrudersRenewal.keys());
      intruder.leave();
      intruder = s.newSender(new RetiredReplicaId(VICTIM));
    }
    intruder.leave();

    assertThat(recoverVictim()).contains("epoch 3", "gave its replica id to keys");
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  @Test
  void aReplicaIdWhoseKeysTheIntruderHasDeletedIsWonBack() {
    victim.loseKeys();

    assertThat(recoverVictim()).contains("epoch 1", "keys that it does not have");
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  /**
   * The intruder keeps closing the victim's ordinary connections. The key renewal must get through
   * on rekey connections, which use the fresh TLS key.
   */
  @Test
  void displacingTheVictimsConnectionsDoesNotStopItsRecovery() {
    displaceVictimsConnections();

    assertThat(recoverVictim()).contains("epoch 1", "nothing wrong");
    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }

  /**
   * This is a known limit. An intruder has the key of a nonsecure counter too, so a replica with
   * such a counter may not use rekey connections.
   */
  @Test
  void displacingTheVictimsConnectionsStopsItsRecoveryIfItsCounterIsNonsecure() {
    s = RecoveryScripts.startCluster(protocol, UsigBackend.NONSECURE);
    victim = s.sim.replica(1);
    displaceVictimsConnections();

    victim.recover(true);
    s.sim.scheduler().runFor(20_000);

    assertThat(s.cluster().epoch()).isZero();
  }

  /**
   * The intruder has a valid key renewal for the victim. It sends that renewal under a different
   * TLS key, for another replica's id, and for an id outside the cluster. It also sends a message
   * that is no key renewal. No replica may vote for any of the four.
   */
  @Test
  void aRekeyRequestNeedsTheTlsKeyThatItAsksForAndTheCounterOfItsReplicaId() {
    ScriptedSender intruder = takeOver(VICTIM);
    NewKey intrudersRenewal = certifyKeyRenewal(victim.externalCounter(), 0);
    Bytes message = Bytes.of(intrudersRenewal.encode());

    intruder.sendRekeyRequest(new RekeyRequest(VICTIM, s.sim.keys().newKeys().tls(), message));
    intruder.sendRekeyRequest(
        new RekeyRequest(NEXT_VICTIM, intrudersRenewal.keys().tls(), message));
    intruder.sendRekeyRequest(new RekeyRequest(
        new ReplicaId(s.cluster().size()), intrudersRenewal.keys().tls(), message));
    intruder.sendRekeyRequest(new RekeyRequest(
        VICTIM, intrudersRenewal.keys().tls(), Bytes.of(new PeerMessage.SteppingDown(0).encode())));
    s.runBriefly();

    assertThat(s.network.sent("*>*", PeerMessage.RenewalVoted.class)).isEmpty();
    s.finish();
  }

  /**
   * Counters in the HMAC form share one key. An intruder at replica 2 who has read that key forges
   * the victim's key renewal, and sends it on rekey connections. A protocol that needs no trusted
   * counter must stay safe without that key, so no replica may vote.
   */
  @Test
  void aSharedCounterKeyAdmitsNoRekeyClientUnlessTheProtocolRestsOnThatKey() {
    assumeTrue(!protocol.needsUsig());
    s = RecoveryScripts.startCluster(protocol, UsigBackend.DAEMON, UsigForm.HMAC);

    sendOnRekeyConnections(
        takeOver(NEXT_VICTIM),
        certifyKeyRenewal(s.sim.keys().usig(s.cluster(), VICTIM, 1_000), 0),
        4);

    assertThat(s.network.sent("*>*", PeerMessage.RenewalVoted.class)).isEmpty();
    s.finish();
  }

  /**
   * An admin gives the victim's replica id to a new machine with a new counter. The old machine
   * learns of that epoch, and is then recovered. It must not ask for the replica id back.
   */
  @Test
  void aReplacedReplicaDoesNotFightItsSuccessor() {
    victim.kill();
    ScriptedAdmin admin = new ScriptedAdmin(s);
    admin.reconfigure(admin.plan().replace(1));
    victim.enterEpoch(s.sim.epochs());

    victim.recover(false);
    s.runBriefly();

    assertThat(victim.hasAskedToRejoin()).isFalse();
    s.finish();
  }

  /**
   * An epoch gives the victim's replica id other keys, and keeps its counter. At the same address
   * that may be an intruder's key renewal, so the victim may ask for the id back. Only an admin can
   * change the address, so another address means a successor.
   */
  @Test
  void aReplicaDoesNotReclaimAnIdThatHasMovedToAnotherAddressWithItsCounter() {
    ClusterConfig old = s.cluster();
    Function<Address, Boolean> mayReclaim = address -> {
      ConfigBuilder builder = new ConfigBuilder(old);
      builder.setMember(VICTIM, address, s.sim.keys().newKeys());
      EpochCertificate.Closing closing = new EpochCertificate.Closing(
          builder.buildChange(), new CheckpointId(1, old.digest(), old.digest()));
      List<Signature> signatures = Stream.of(VICTIM, NEXT_VICTIM)
          .map(id -> Signature.of(s.sim.keyring(id), id, SignatureDomain.HANDOVER, closing))
          .toList();
      EpochChain later =
          s.sim.epochs().append(new EpochCertificate(closing, signatures), SimKeys.SCHEME);
      return new SimReplica(
              s.sim, victim.credentials(), later, () -> new TallyService(Duration.ZERO))
          .membership()
          .mayReclaimId();
    };

    assertThat(mayReclaim.apply(old.member(VICTIM).address())).isTrue();
    assertThat(mayReclaim.apply(new Address("elsewhere", 1))).isFalse();
  }

  /**
   * The intruder asks for keys of its own, with a USIG certificate that was made for different
   * keys. It also signs the victim's renewal vote for its keys. No correct replica votes for them,
   * and one vote is fewer than f+1.
   */
  @Test
  void stolenKeysWithoutAUsigCertificateRenewNoKeys() {
    ScriptedSender thief = takeOver(VICTIM);
    PublicKeys keys = s.sim.keys().newKeys();

    sendOnPeerConnections(
        thief,
        new NewKey(keys, true, certifyKeyRenewal(victim.externalCounter(), 0).ui()),
        4);
    thief.sendBytes(
        new PeerMessage.RenewalVoted(new RenewalVote(
                    VICTIM,
                    Optional.of(new KeyRenewal(keys, 1_000)),
                    100,
                    List.of(),
                    s.cluster().replicas())
                .sign(s.sim.keyring(VICTIM), VICTIM))
            .encode(),
        s.allBut(1));
    s.runBriefly();

    assertThat(s.cluster().epoch()).isZero();
    s.finish();
  }

  /**
   * All counters are nonsecure and share one key, so the intruder can certify anything in the
   * victim's name. After the victim's recovery, it sends a forged key renewal on rekey connections,
   * on a connection under the victim's old keys, and as replica 2. With such a counter, a key
   * renewal counts only on a connection under the replica's current keys.
   */
  @Test
  void aSharedNonsecureCounterKeyDoesNotLetAnIntruderRenewARecoveredReplicasKeys() {
    s = RecoveryScripts.startCluster(protocol, UsigBackend.NONSECURE, UsigForm.HMAC);
    victim = s.sim.replica(1);
    recoverVictim();
    s.sim.scheduler().runFor(2 * RenewalTally.INTERVAL_MILLIS);
    NewKey forged = certifyKeyRenewal(s.sim.keys().usig(s.cluster(), VICTIM, 1_000_000), 1);

    sendOnRekeyConnections(s.newSender(new RetiredReplicaId(VICTIM)), forged, 4);
    sendOnPeerConnections(s.newSender(new RetiredReplicaId(VICTIM)), forged, 4);
    sendOnPeerConnections(takeOver(NEXT_VICTIM), forged, 4);

    assertThat(s.cluster().epoch()).isEqualTo(1);
    s.finish();
  }

  /**
   * The intruder renews the victim's keys. Its own renewal vote claims that all counters are at 0,
   * and that all replicas are silent. With replica 0's vote that makes f+1, while replica 2's vote
   * is dropped. The epoch must not end until replica 2 has given its own start value, because a
   * wrong value would stop replica 2.
   */
  @Test
  void aFaultyRecoveringReplicaCannotLeaveACorrectReplicaWithoutItsStartValue() {
    assumeTrue(protocol.needsUsig());
    ScriptedSender intruder = takeOver(VICTIM);
    NewKey intrudersRenewal = certifyKeyRenewal(victim.externalCounter(), 0);
    s.write(2);
    RenewalVote falseVote = new RenewalVote(
        VICTIM,
        Optional.of(
            new KeyRenewal(intrudersRenewal.keys(), intrudersRenewal.ui().counter())),
        100,
        List.of(0L, 0L, 0L),
        s.cluster().replicas());

    intruder.sendBytes(
        new PeerMessage.RenewalVoted(falseVote.sign(s.sim.keyring(VICTIM), VICTIM)).encode(), 0);
    s.network.drop("2>*", PeerMessage.RenewalVoted.class, PeerMessage.Forward.class);
    sendOnPeerConnections(intruder, intrudersRenewal, 2);
    assertThat(s.cluster().epoch()).isZero();
    s.network.heal();
    intruder.sendBytes(intrudersRenewal.encode(), 0);
    s.sim.await("the epoch has ended", () -> s.cluster().epoch() == 1);

    assertThat(s.cluster().member(NEXT_VICTIM).usigStart()).isPositive();
    s.finish();
  }

  /**
   * Recovers the victim, whose log and state may be the intruder's, and counts it as correct again.
   * Returns the report of the recovery.
   */
  private String recoverVictim() {
    s.sim.stopAsFaulty(victim);
    victim.recover(true);
    String report = RecoveryScripts.awaitReport(s, victim);
    s.sim.restartAsCorrect(victim);
    s.runBriefly();
    return report;
  }

  /** Stops a replica for good, and returns a sender that has the replica's current keys. */
  private ScriptedSender takeOver(ReplicaId replica) {
    s.sim.stopAsFaulty(s.sim.replica(replica.index()));
    return s.newSender(replica);
  }

  /**
   * Makes new keys, and has a counter certify them as the victim's key renewal in the given epoch.
   * The renewal also asks for an empty log.
   */
  private NewKey certifyKeyRenewal(Usig counter, long epoch) {
    PublicKeys keys = s.sim.keys().newKeys();
    Digest statement = SignatureDomain.RENEWAL.bind(
        s.cluster().id(), epoch, VICTIM, KeyRenewal.content(keys, true));
    return new NewKey(keys, true, counter.createUi(counter.counter() + 1, statement));
  }

  /**
   * Closes the victim's connections whenever the victim sends anything in epoch 0, in which the
   * stolen keys count. An intruder can do so by connecting to the peers under those keys.
   */
  private void displaceVictimsConnections() {
    s.sim.stopAsFaulty(victim);
    s.sim.network().setPacketFilter(packet -> {
      if (packet.from().principal().equals(VICTIM) && packet.from().cluster().epoch() == 0) {
        s.sim.scheduler().after(0, victim::resetConnections);
      }
      return true;
    });
  }

  /** Sends a key renewal in the victim's name on rekey connections, once every 500 ms. */
  private void sendOnRekeyConnections(ScriptedSender sender, NewKey message, int times) {
    for (int i = 0; i < times; i++) {
      sender.sendRekeyRequest(
          new RekeyRequest(VICTIM, message.keys().tls(), Bytes.of(message.encode())));
      s.sim.scheduler().runFor(500);
    }
  }

  /**
   * Sends a key renewal to every correct replica on the sender's ordinary connections, once every
   * 500 ms.
   */
  private void sendOnPeerConnections(ScriptedSender sender, NewKey message, int times) {
    for (int i = 0; i < times; i++) {
      s.sim.correct().forEach(each -> sender.sendTo(each.id(), message.encode()));
      s.sim.scheduler().runFor(500);
    }
  }

  /**
   * Replica 2 is down while the intruder repeats a key renewal for 12 s, so replica 0's renewal
   * votes come to list replica 2 as silent. Then the intruder stops. Replica 0 must send a last
   * vote that lists no replica as silent. Otherwise the intruder could add its own vote after
   * replica 2 is back, and end the epoch without replica 2's start value.
   */
  @Test
  void aFaultyRecoveringReplicaCannotSaveUpAVoteThatCallsAReplicaSilent() {
    assumeTrue(protocol.needsUsig());
    ScriptedSender intruder = takeOver(VICTIM);
    s.sim.replica(2).kill();

    sendOnPeerConnections(intruder, certifyKeyRenewal(victim.externalCounter(), 0), 24);
    s.runBriefly();

    List<List<ReplicaId>> silentLists =
        s.network.sent("0>*", PeerMessage.RenewalVoted.class).stream()
            .map(
                voted -> RenewalVote.fromEnvelope(voted.envelope(), s.cluster()).silentReplicas())
            .toList();
    assertThat(silentLists)
        .anyMatch(some -> some.contains(NEXT_VICTIM))
        .last()
        .isEqualTo(List.of());
  }

  /**
   * During replica 2's recovery, the intruder votes with the claim that the victim's counter is at
   * 2^40. A replica's own claim counts for its counter, so the next epoch has that start value,
   * which the counter cannot reach. The victim's recovery must give up its log, and start a new
   * stream at the counter's true value.
   */
  @Test
  void aFalseStartValueThatTheIntruderGaveIsUndoneByTheVictimsRecovery() {
    assumeTrue(protocol.needsUsig());
    ScriptedSender intruder = takeOver(VICTIM);
    RenewalVote falseVote =
        new RenewalVote(NEXT_VICTIM, Optional.empty(), 100, List.of(0L, 1L << 40, 0L), List.of());
    intruder.sendBytes(
        new PeerMessage.RenewalVoted(falseVote.sign(s.sim.keyring(VICTIM), VICTIM)).encode(), 0);
    s.sim.replica(2).recover(false);
    RecoveryScripts.awaitReport(s, s.sim.replica(2));
    intruder.leave();
    assertThat(s.cluster().member(VICTIM).usigStart()).isEqualTo(1L << 40);

    assertThat(recoverVictim()).contains("its log could not be used");

    s.sim.stopAsFaulty(s.sim.replica(2));
    s.finish();
  }
}
