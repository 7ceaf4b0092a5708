package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.fault.SimReconfigurationPlan;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.network.Packet;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedSender;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of how an epoch ends: which admin commands may end it, what an epoch certificate needs, and
 * that nothing takes effect after the closing slot.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class EpochEndTest {
  private final ProtocolKind protocol;
  private final ScriptedCluster s;
  private final ScriptedAdmin admin;

  EpochEndTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = ScriptedCluster.withTimers(protocol, 1).startAllBut();
    admin = new ScriptedAdmin(s);
    s.write(2);
  }

  /**
   * The network drops the endorsements from which the epoch certificate is made, so the old epoch
   * goes on ordering after its closing slot. It orders more than a checkpoint interval of slots,
   * none of which may count.
   */
  @Test
  void slotsAfterTheEndHaveNoEffectReplyOrCheckpoint() {
    s.network.drop("*>*", PeerMessage.Endorsement.class);
    long end = slotOf(admin.submitAndAwaitOutcome(admin.prepare(admin.plan())));
    SimClient.SimCall late = s.oracle.write(s.client, false, 0);
    s.submit("a b c d e", 0);

    assertThat(s.sim.executed(1)).isGreaterThan(end + ScriptedCluster.INTERVAL);
    assertThat(s.status(1).latest().slot()).isEqualTo(end);
    assertThat(s.network.sent("*>c", ToClient.Reply.class))
        .allMatch(reply -> reply.position().slot() <= end);

    s.network.heal();
    s.complete(late);
    s.finish();
    assertThat(s.cluster().startSlot()).isEqualTo(end);
    assertThat(s.finalOrder()).isEmpty();
  }

  /**
   * An admin replaces every replica but replica 0. Neither the replaced replicas nor a reading
   * client learn of the new epoch, in which another client completes a write. The replaced replicas
   * are still connected to the reader, and must refuse its one-round read, since their state is
   * stale.
   */
  @Test
  void theOldMembersAnswerNoReadOnceTheNextEpochMayHaveWritten() {
    ScriptedSender asker = s.newSender(SimKeys.READER);
    SimClient reader = s.sim.newClient(SimKeys.READER, 600_000);
    int[] replaced = s.allBut(0);
    SimReconfigurationPlan plan = admin.plan();
    IntStream.of(replaced).forEach(plan::replace);
    s.network
        .drop("*>12345", PeerMessage.Endorsement.class)
        .drop("*>12345c", Packet.EpochCertificates.class);
    admin.reconfigure(plan);
    s.complete(s.oracle.write(s.sim.newClient(SimKeys.WRITERS.get(1), 600_000), false, 0));

    SimClient.SimCall read = s.oracle.read(reader, false);
    asker.sendBytes(new ToReplica.Read(1, List.of(Bytes.EMPTY)).encode(), replaced);
    s.runBriefly();
    assertThat(read.outcome()).isEmpty();
    assertThat(s.network.sent("*>c", ToClient.ReadAnswers.class))
        .isNotEmpty()
        .allMatch(answers -> answers.results().equals(EncodedResults.whole(Bytes.EMPTY)));

    s.network.heal();
    s.complete(read);
  }

  /**
   * Only the primary executes an admin command that ends the epoch, speculatively, and takes the
   * closing checkpoint. A view change without the primary drops that slot. The old primary must
   * roll back the end of the epoch too, and reply to clients again.
   */
  @Test
  void anAdminCommandThatOneReplicaRanAndANewViewDroppedEndsNothing() {
    assumeTrue(protocol.mayRollBack());
    s.write(2);
    Envelope command = Envelope.sign(
        new Envelope.Header(SimKeys.ADMIN, new SessionId(1, 1), 0, 0),
        List.of(admin.prepare(admin.plan()).toOperation()),
        s.sim.keyring(SimKeys.ADMIN));
    long end = s.sim.executed(0) + 1;
    SpeculationScripts.letOnlyThePrimaryRun(s);
    s.newSender(SimKeys.ADMIN).sendBytes(new ToReplica.Submit(false, command).encode(), 0);
    s.runBriefly();
    assertThat(s.status(0).latest().slot()).isEqualTo(end);

    s.complain(0, s.allBut(0));
    s.network.heal();
    s.isolate(0);
    s.runBriefly();
    s.write(1);
    s.finish();
    assertThat(s.status(0).rollbacks()).isPositive();
    assertThat(s.cluster().epoch()).isZero();
    s.network.clearRecorded();
    s.write(1);
    s.runBriefly();
    assertThat(s.network.sent("0>c", ToClient.Reply.class)).isNotEmpty();
  }

  @Test
  void ofTwoAdminCommandsThatEndOneEpochOnlyTheFirstCounts() {
    AdminCommand first = admin.prepare(admin.plan().revokeClient(SimKeys.FAULTY_CLIENT));
    AdminCommand second = admin.prepare(admin.plan().rotateKeys(1));
    // Both commands are submitted while the admin's session is still opening, so they share an
    // envelope and therefore a slot.
    SimClient.SimCall won = admin.operator.submit(first, outcome -> {});

    assertThat(admin.submitAndAwaitOutcome(second))
        .isEqualTo(new CallOutcome.Threw("another change has come first"));
    s.complete(won);
    s.finish();
    assertThat(s.cluster().clients()).doesNotContainKey(SimKeys.FAULTY_CLIENT);
    assertThat(admin.submitAndAwaitOutcome(second))
        .isEqualTo(
            new CallOutcome.Threw("this change is to epoch 0, and the cluster is in epoch 1"));
  }

  @Test
  void anAdminCommandThatIsOrderedAfterItsLastSlotIsRefused() {
    AdminCommand command = admin.prepare(admin.plan(), 2);
    s.write(3);

    assertThat(admin.submitAndAwaitOutcome(command))
        .isEqualTo(new CallOutcome.Threw("the change was ordered too late"));
    s.finish();
    assertThat(s.cluster().epoch()).isZero();
  }

  /** A read-write client submits an admin command that would make that client an admin. */
  @Test
  void anAdminCommandOfAClientThatIsNoAdminHasNoEffect() {
    Operation command =
        admin.prepare(admin.plan().addClient(s.client.id(), Caller.Role.ADMIN)).toOperation();

    assertThat(s.sim.await(s.client.call(command, outcome -> {})))
        .isInstanceOf(CallOutcome.NotExecuted.class);
    s.finish();
    assertThat(s.cluster().epoch()).isZero();
  }

  @Test
  void adminMessagesFromAClientThatIsNoAdminOnlyCloseItsConnection() {
    ScriptedSender faultyClient = s.newSender(SimKeys.FAULTY_CLIENT);
    List<AdminMessage> messages = List.of(
        new AdminMessage.StepDown(0, 0),
        new AdminMessage.AskReady(admin.plan().change(), 100),
        new AdminMessage.AskCheckpoints(),
        new AdminMessage.AskEpochs(0),
        new AdminMessage.AskState(
            new PeerMessage.WantState(1, s.status(0).stored().root(), List.of(Bytes.EMPTY))));
    for (AdminMessage message : messages) {
      faultyClient.sendBytes(message.encode(), s.allBut());
      s.sim.scheduler().runFor(200);
    }

    assertThat(s.network.sent("*>c", AdminMessage.class)).isEmpty();
    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
    assertThat(s.sim.network().rejections())
        .hasSize(messages.size() * s.cluster().size())
        .allMatch(reason -> reason.endsWith("it is not an admin"));
  }

  /**
   * In epoch 1, an admin's request to step down that names view 0 of epoch 0 must be ignored. A
   * request for the current epoch replaces the primary.
   */
  @Test
  void aStepDownReplacesThePrimaryOfItsOwnEpochOnly() {
    admin.reconfigure(admin.plan());
    s.newSender(SimKeys.ADMIN).sendBytes(new AdminMessage.StepDown(0, 0).encode(), s.allBut());
    s.runBriefly();
    assertThat(s.view(1)).isZero();

    admin.operator.stepDown();
    s.runBriefly();
    s.finish();
    assertThat(s.view(1)).isOne();
  }

  /**
   * Three epoch certificates are forged from a real one: with a single signature, with that
   * signature twice, and with the real signatures under a different change.
   */
  @Test
  void anEpochCertificateNeedsTheSignaturesOfMoreThanFReplicasOnItsOwnContent() {
    EpochChain before = s.sim.epochs();
    ConfigChange other = admin.plan().revokeClient(SimKeys.FAULTY_CLIENT).change();
    admin.reconfigure(admin.plan());
    EpochCertificate real = s.sim.epochs().certificatesSince(0).get(0);
    Signature one = real.signatures().get(0);

    assertThat(before.append(real, SimKeys.SCHEME).current()).isEqualTo(s.cluster());
    assertThat(List.of(
            new EpochCertificate(real.closing(), List.of(one)),
            new EpochCertificate(real.closing(), List.of(one, one)),
            new EpochCertificate(
                new EpochCertificate.Closing(other, real.closing().checkpoint()),
                real.signatures())))
        .allSatisfy(forged -> assertThatThrownBy(() -> before.append(forged, SimKeys.SCHEME))
            .isInstanceOf(MalformedException.class));
  }

  /**
   * Each correct replica has only its own endorsement of the closing checkpoint, and needs one more
   * for the epoch certificate. Byzantine replica 2 sends replica 0 a well-signed endorsement of
   * something else. It sends replica 1 an endorsement of the real closing checkpoint with a
   * signature that does not fit. Neither may end the epoch.
   */
  @Test
  void anEndorsementOfAnotherEndOrABadlySignedOneDoesNotCount() {
    s.network.drop("*>*", PeerMessage.Endorsement.class);
    admin.submitAndAwaitOutcome(admin.prepare(admin.plan()));
    s.runBriefly();
    Digest real = s.network.last("0>*", PeerMessage.Endorsement.class).closing();
    ScriptedSender byzantine = ScriptedIntruders.takeOver(s, 2);
    s.network.heal().drop("01345>*", PeerMessage.Endorsement.class);
    ReplicaId id = new ReplicaId(2);
    Encodable other = out -> out.text("another end");
    Signature signature = Signature.of(s.sim.keyring(id), id, SignatureDomain.HANDOVER, other);

    byzantine.sendBytes(
        new PeerMessage.Endorsement(Digest.of(other.encode()), signature).encode(), 0);
    byzantine.sendBytes(new PeerMessage.Endorsement(real, signature).encode(), 1);
    s.runBriefly();
    assertThat(s.cluster().epoch()).isZero();
    s.finish();
    assertThat(s.cluster().epoch()).isOne();
  }

  /** Returns the slot in which an admin command was executed, which is that command's result. */
  private static long slotOf(CallOutcome adminOutcome) {
    return Decoder.decode(((CallOutcome.Done) adminOutcome).result(), Decoder::number);
  }
}
