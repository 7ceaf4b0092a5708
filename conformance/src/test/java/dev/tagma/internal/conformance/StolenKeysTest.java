package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.epoch.Renewal;
import dev.tagma.internal.execution.Renewals;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.replica.Complaint;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.replica.PeerMessage.NewKey;
import dev.tagma.internal.replica.Recovery;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.sim.SimReplica;
import dev.tagma.internal.usig.Usig;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** An intruder has had replica 1, and keeps its keys and whatever it had the counter certify. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class StolenKeysTest {
  private static final ReplicaId VICTIM = new ReplicaId(1);
  private static final ReplicaId NEXT_VICTIM = new ReplicaId(2);

  private final ProtocolKind protocol;
  private Script s;
  private SimReplica machine;

  StolenKeysTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = Recoveries.cluster(protocol, UsigBackend.DAEMON);
    machine = s.sim.replica(1);
    s.write(2);
    s.settle();
  }

  @Test
  void withTheNextVictimsTheyDoNotMakeTwoComplaints() {
    Keyring stolen = s.sim.keyring(VICTIM);
    recover();
    Actor intruder = takeOver(NEXT_VICTIM);
    Complaint own = Complaint.sign(s.sim.keyring(NEXT_VICTIM), NEXT_VICTIM, 0);

    for (Keyring old : List.of(stolen, stolen.in(s.cluster()))) {
      intruder.sendBytes(
          new PeerMessage.Complained(List.of(own, Complaint.sign(old, VICTIM, 0))).encode(), 0);
      s.settle();
    }

    assertThat(s.sim.network().rejections()).hasSize(2);
    assertThat(s.view(0)).isZero();
    s.finish();
  }

  @Test
  void norDoTheyProveAnEpochToAClientThatHasSeenTheRecovery() {
    Keyring stolen = s.sim.keyring(VICTIM);
    recover();
    s.write(1);
    Epochs known = s.client.epochs();
    Handover.Closing closing = new Handover.Closing(
        new Draft(known.current()).change(), known.current().origin().orElseThrow());
    Signature next =
        Signature.of(s.sim.keyring(NEXT_VICTIM), NEXT_VICTIM, Purpose.HANDOVER, closing);
    Function<Keyring, Handover> forged = keys ->
        new Handover(closing, List.of(next, Signature.of(keys, VICTIM, Purpose.HANDOVER, closing)));

    assertThat(known.number()).isEqualTo(1);
    assertThatThrownBy(() -> known.then(forged.apply(stolen.in(known.current())), SimKeys.SCHEME))
        .isInstanceOf(MalformedException.class);
    assertThat(known.then(forged.apply(s.sim.keyring(VICTIM)), SimKeys.SCHEME).number())
        .isEqualTo(2);
  }

  @Test
  void aConnectionWithThemCarriesNothingOfTheProtocol() {
    recover();
    Actor thief = s.actor(new Retired(VICTIM));

    thief.sendBytes(new PeerMessage.SteppingDown(0).encode(), 0);
    s.settle();
    assertThat(s.sim.network().rejections()).hasSize(1);
  }

  @Test
  void whatTheCounterCertifiedForALaterEpochIsOfNoUse() {
    machine.kill();
    NewKey saved = certify(machine.counter(), 1);
    recover();
    s.sim.scheduler().runFor(2 * Renewals.INTERVAL_MILLIS);

    visit(s.actor(new Retired(VICTIM)), saved, 30);

    assertThat(s.wires.sent("0>*", PeerMessage.Consented.class))
        .anyMatch(consented -> Consent.in(consented.envelope(), s.cluster())
            .approved()
            .filter(renewal -> renewal.keys().equals(saved.keys()))
            .isPresent());
    assertThat(s.cluster().epoch()).isEqualTo(1);
    s.finish();
  }

  @Test
  void aSeatThatTheIntruderTookJustBeforeIsWonBack() {
    Actor intruder = takeOver(VICTIM);
    NewKey theirs = certify(machine.counter(), 0);
    intruder.sendBytes(theirs.encode(), s.allBut(1));
    s.sim.await("the seat is taken", () -> s.cluster().epoch() == 1);
    assertThat(s.cluster().keysOf(VICTIM)).isEqualTo(theirs.keys());
    intruder.leave();

    assertThat(recover()).contains("epoch 2", "gave its seat to keys");

    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }

  @Test
  void soIsOneThatItHasRenewedTwice() {
    Actor intruder = takeOver(VICTIM);
    for (long epoch = 0; epoch < 2; epoch++) {
      NewKey theirs = certify(machine.counter(), epoch);
      visit(intruder, theirs, 50);
      assertThat(s.cluster().keysOf(VICTIM)).isEqualTo(theirs.keys());
      intruder.leave();
      intruder = s.actor(new Retired(VICTIM));
    }
    intruder.leave();

    assertThat(recover()).contains("epoch 3", "gave its seat to keys");
    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }

  @Test
  void andOneWhoseKeysItHasDeleted() {
    machine.loseKeys();

    assertThat(recover()).contains("epoch 1", "keys that it does not have");
    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }

  @Test
  void displacingItsConnectionsDoesNotStopARecovery() {
    displaceItsConnections();

    assertThat(recover()).contains("epoch 1", "nothing wrong");
    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }

  @Test
  void butDoesStopOneWhoseCounterIsNonsecure() {
    s = Recoveries.cluster(protocol, UsigBackend.NONSECURE);
    machine = s.sim.replica(1);
    displaceItsConnections();

    machine.recover(true);
    s.sim.scheduler().runFor(20_000);

    assertThat(s.cluster().epoch()).isZero();
  }

  @Test
  void aVisitNeedsTheKeyThatItAsksForAndTheCounterOfItsSeat() {
    Actor intruder = takeOver(VICTIM);
    NewKey theirs = certify(machine.counter(), 0);
    Bytes message = Bytes.of(theirs.encode());

    intruder.visit(new Visit(VICTIM, s.sim.keys().newKeys().tls(), message));
    intruder.visit(new Visit(NEXT_VICTIM, theirs.keys().tls(), message));
    intruder.visit(new Visit(new ReplicaId(s.cluster().size()), theirs.keys().tls(), message));
    intruder.visit(
        new Visit(VICTIM, theirs.keys().tls(), Bytes.of(new PeerMessage.SteppingDown(0).encode())));
    s.settle();

    assertThat(s.wires.sent("*>*", PeerMessage.Consented.class)).isEmpty();
    s.finish();
  }

  @Test
  void aSharedKeyAdmitsNoVisitorWhereTheProtocolDoesNotRestOnIt() {
    assumeTrue(!protocol.needsUsig());
    s = Recoveries.cluster(protocol, UsigBackend.DAEMON, UsigForm.HMAC);

    visit(takeOver(NEXT_VICTIM), certify(s.sim.keys().usig(s.cluster(), VICTIM, 1_000), 0), 4);

    assertThat(s.wires.sent("*>*", PeerMessage.Consented.class)).isEmpty();
    s.finish();
  }

  @Test
  void aReplacedReplicaDoesNotFightItsSuccessor() {
    machine.kill();
    Admin admin = new Admin(s);
    admin.reconfigure(admin.plan().replace(1));
    machine.enter(s.sim.epochs());

    machine.recover(false);
    s.settle();

    assertThat(machine.recovery().hasPetitioned()).isFalse();
    s.finish();
  }

  @Test
  void norDoesOneWhoseSeatHasMovedWithItsCounter() {
    Cluster old = s.cluster();
    Function<Address, Boolean> mayReclaim = address -> {
      Draft draft = new Draft(old);
      draft.seat(VICTIM, address, s.sim.keys().newKeys());
      Handover.Closing closing =
          new Handover.Closing(draft.change(), new Snapshot(1, old.digest(), old.digest()));
      List<Signature> signatures = Stream.of(VICTIM, NEXT_VICTIM)
          .map(id -> Signature.of(s.sim.keyring(id), id, Purpose.HANDOVER, closing))
          .toList();
      return Recovery.mayReclaim(
          s.sim.epochs().then(new Handover(closing, signatures), SimKeys.SCHEME),
          VICTIM,
          Optional.of(old));
    };

    assertThat(mayReclaim.apply(old.member(VICTIM).address())).isTrue();
    assertThat(mayReclaim.apply(new Address("elsewhere", 1))).isFalse();
  }

  @Test
  void keysAloneDoNotRenewASeat() {
    Actor thief = takeOver(VICTIM);
    PublicKeys keys = s.sim.keys().newKeys();

    repeat(thief, new NewKey(keys, true, certify(machine.counter(), 0).ui()), 4);
    thief.sendBytes(
        new PeerMessage.Consented(new Consent(
                    VICTIM,
                    Optional.of(new Renewal(keys, 1_000)),
                    100,
                    List.of(),
                    s.cluster().replicas())
                .sign(s.sim.keyring(VICTIM), VICTIM))
            .encode(),
        s.allBut(1));
    s.settle();

    assertThat(s.cluster().epoch()).isZero();
    s.finish();
  }

  @Test
  void aNonsecureCounterThatAllShareRenewsNoOtherSeatAndNoRetiredOne() {
    s = Recoveries.cluster(protocol, UsigBackend.NONSECURE, UsigForm.HMAC);
    machine = s.sim.replica(1);
    recover();
    s.sim.scheduler().runFor(2 * Renewals.INTERVAL_MILLIS);
    NewKey forged = certify(s.sim.keys().usig(s.cluster(), VICTIM, 1_000_000), 1);

    visit(s.actor(new Retired(VICTIM)), forged, 4);
    repeat(s.actor(new Retired(VICTIM)), forged, 4);
    repeat(takeOver(NEXT_VICTIM), forged, 4);

    assertThat(s.cluster().epoch()).isEqualTo(1);
    s.finish();
  }

  @Test
  void aFaultySubjectCannotLeaveACorrectReplicaWithoutItsStartValue() {
    assumeTrue(protocol.needsUsig());
    Actor intruder = takeOver(VICTIM);
    NewKey theirs = certify(machine.counter(), 0);
    s.write(2);
    Consent lie = new Consent(
        VICTIM,
        Optional.of(new Renewal(theirs.keys(), theirs.ui().counter())),
        100,
        List.of(0L, 0L, 0L),
        s.cluster().replicas());

    intruder.sendBytes(
        new PeerMessage.Consented(lie.sign(s.sim.keyring(VICTIM), VICTIM)).encode(), 0);
    s.wires.drop("2>*", PeerMessage.Consented.class, PeerMessage.Forward.class);
    repeat(intruder, theirs, 2);
    assertThat(s.cluster().epoch()).isZero();
    s.wires.heal();
    intruder.sendBytes(theirs.encode(), 0);
    s.sim.await("the epoch has ended", () -> s.cluster().epoch() == 1);

    assertThat(s.cluster().member(NEXT_VICTIM).usigStart()).isPositive();
    s.finish();
  }

  private String recover() {
    s.sim.writeOff(machine);
    machine.recover(true);
    String report = Recoveries.awaitReport(s, machine);
    s.sim.reinstate(machine);
    s.settle();
    return report;
  }

  private Actor takeOver(ReplicaId replica) {
    s.sim.writeOff(s.sim.replica(replica.index()));
    return s.actor(replica);
  }

  private NewKey certify(Usig counter, long epoch) {
    PublicKeys keys = s.sim.keys().newKeys();
    Digest statement =
        Purpose.RENEWAL.bind(s.cluster().id(), epoch, VICTIM, Renewal.content(keys, true));
    return new NewKey(keys, true, counter.createUi(counter.counter() + 1, statement));
  }

  /** Ends its connections whenever it speaks, for as long as the stolen keys count. */
  private void displaceItsConnections() {
    s.sim.writeOff(machine);
    s.sim.network().setPostFilter(post -> {
      if (post.from().principal().equals(VICTIM) && post.from().cluster().epoch() == 0) {
        s.sim.scheduler().after(0, machine::resetConnections);
      }
      return true;
    });
  }

  private void visit(Actor visitor, NewKey message, int times) {
    for (int i = 0; i < times; i++) {
      visitor.visit(new Visit(VICTIM, message.keys().tls(), Bytes.of(message.encode())));
      s.sim.scheduler().runFor(500);
    }
  }

  private void repeat(Actor sender, NewKey message, int times) {
    for (int i = 0; i < times; i++) {
      s.sim.correct().forEach(each -> sender.say(each.id(), message.encode()));
      s.sim.scheduler().runFor(500);
    }
  }

  @Test
  void aFaultySubjectCannotSaveUpTheWordThatAReplicaIsMissing() {
    assumeTrue(protocol.needsUsig());
    Actor intruder = takeOver(VICTIM);
    s.sim.replica(2).kill();

    repeat(intruder, certify(machine.counter(), 0), 24);
    s.settle();

    List<List<ReplicaId>> missing = s.wires.sent("0>*", PeerMessage.Consented.class).stream()
        .map(consented -> Consent.in(consented.envelope(), s.cluster()).missing())
        .toList();
    assertThat(missing).anyMatch(some -> some.contains(NEXT_VICTIM)).last().isEqualTo(List.of());
  }

  @Test
  void aStartValueThatItGaveDuringAnothersRecoveryIsUndoneByTheVictims() {
    assumeTrue(protocol.needsUsig());
    Actor intruder = takeOver(VICTIM);
    Consent lie =
        new Consent(NEXT_VICTIM, Optional.empty(), 100, List.of(0L, 1L << 40, 0L), List.of());
    intruder.sendBytes(
        new PeerMessage.Consented(lie.sign(s.sim.keyring(VICTIM), VICTIM)).encode(), 0);
    s.sim.replica(2).recover(false);
    Recoveries.awaitReport(s, s.sim.replica(2));
    intruder.leave();
    assertThat(s.cluster().member(VICTIM).usigStart()).isEqualTo(1L << 40);

    assertThat(recover()).contains("its log could not be used");

    s.sim.writeOff(s.sim.replica(2));
    s.finish();
  }
}
