package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.Plan;
import dev.tagma.internal.sim.Post;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What may end an epoch, and what holds of its last slot and those after it. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class EpochEndTest {
  private final ProtocolKind protocol;
  private final Script s;
  private final Admin admin;

  EpochEndTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = Script.withTimers(protocol, 1).startAllBut();
    admin = new Admin(s);
    s.write(2);
  }

  @Test
  void slotsAfterTheEndHaveNoEffectReplyOrCheckpoint() {
    s.wires.drop("*>*", PeerMessage.Endorsement.class);
    long end = slotOf(admin.order(admin.prepare(admin.plan())));
    SimClient.Pending late = s.oracle.write(s.client, false, 0);
    s.submit("a b c d e", 0);

    assertThat(s.sim.executed(1)).isGreaterThan(end + Script.INTERVAL);
    assertThat(s.status(1).latest().slot()).isEqualTo(end);
    assertThat(s.wires.sent("*>c", ToClient.Reply.class))
        .allMatch(reply -> reply.position().slot() <= end);

    s.wires.heal();
    s.complete(late);
    s.finish();
    assertThat(s.cluster().startSlot()).isEqualTo(end);
    assertThat(s.order()).isEmpty();
  }

  @Test
  void theOldMembersAnswerNoReadOnceTheNextEpochMayHaveWritten() {
    Actor asker = s.actor(SimKeys.READER);
    SimClient reader = s.sim.newClient(SimKeys.READER, 600_000);
    int[] left = s.allBut(0);
    Plan plan = admin.plan();
    IntStream.of(left).forEach(plan::replace);
    s.wires.drop("*>12345", PeerMessage.Endorsement.class).drop("*>12345c", Post.Handovers.class);
    admin.reconfigure(plan);
    s.complete(s.oracle.write(s.sim.newClient(SimKeys.WRITERS.get(1), 600_000), false, 0));

    SimClient.Pending read = s.oracle.read(reader, false);
    asker.sendBytes(new ToReplica.Read(1, List.of(Bytes.EMPTY)).encode(), left);
    s.settle();
    assertThat(read.outcome()).isEmpty();
    assertThat(s.wires.sent("*>c", ToClient.Answers.class))
        .isNotEmpty()
        .allMatch(answers -> answers.results().equals(Results.whole(Bytes.EMPTY)));

    s.wires.heal();
    s.complete(read);
  }

  @Test
  void aDecreeThatOneReplicaRanAndANewViewDroppedEndsNothing() {
    assumeTrue(protocol.mayRollBack());
    s.write(2);
    Envelope decree = Envelope.sign(
        new Envelope.Header(SimKeys.ADMIN, new SessionId(1, 1), 0, 0),
        List.of(admin.prepare(admin.plan()).toOperation()),
        s.sim.keyring(SimKeys.ADMIN));
    long end = s.sim.executed(0) + 1;
    s.letOnlyThePrimaryRun();
    s.actor(SimKeys.ADMIN).sendBytes(new ToReplica.Submit(false, decree).encode(), 0);
    s.settle();
    assertThat(s.status(0).latest().slot()).isEqualTo(end);

    s.complain(0, s.allBut(0));
    s.wires.heal();
    s.isolate(0);
    s.settle();
    s.write(1);
    s.finish();
    assertThat(s.status(0).rollbacks()).isPositive();
    assertThat(s.cluster().epoch()).isZero();
    s.wires.forget();
    s.write(1);
    s.settle();
    assertThat(s.wires.sent("0>c", ToClient.Reply.class)).isNotEmpty();
  }

  @Test
  void ofTwoDecreesForOneEpochOnlyTheFirstCounts() {
    Decree first = admin.prepare(admin.plan().revoke(SimKeys.ROGUE));
    Decree second = admin.prepare(admin.plan().rotateKeys(1));
    // Made together while the session opens, the two share an envelope, and so a slot.
    SimClient.Pending won = admin.operator.submit(first, outcome -> {});

    assertThat(admin.order(second)).isEqualTo(new Outcome.Threw("another change has come first"));
    s.complete(won);
    s.finish();
    assertThat(s.cluster().clients()).doesNotContainKey(SimKeys.ROGUE);
    assertThat(admin.order(second))
        .isEqualTo(new Outcome.Threw("this change is to epoch 0, and the cluster is in epoch 1"));
  }

  @Test
  void aDecreeThatIsOrderedAfterItsLastSlotIsRefused() {
    Decree decree = admin.prepare(admin.plan(), 2);
    s.write(3);

    assertThat(admin.order(decree)).isEqualTo(new Outcome.Threw("the change was ordered too late"));
    s.finish();
    assertThat(s.cluster().epoch()).isZero();
  }

  @Test
  void aDecreeOfAClientThatIsNoAdminHasNoEffect() {
    Operation decree =
        admin.prepare(admin.plan().admit(s.client.id(), Caller.Role.ADMIN)).toOperation();

    assertThat(s.sim.await(s.client.call(decree, outcome -> {})))
        .isInstanceOf(Outcome.NotExecuted.class);
    s.finish();
    assertThat(s.cluster().epoch()).isZero();
  }

  @Test
  void anAdminsMessagesFromAnotherClientOnlyCloseItsConnection() {
    Actor rogue = s.actor(SimKeys.ROGUE);
    List<AdminMessage> messages = List.of(
        new AdminMessage.StepDown(0, 0),
        new AdminMessage.AskReady(admin.plan().change(), 100),
        new AdminMessage.AskStored(),
        new AdminMessage.Want(
            new PeerMessage.WantState(1, s.status(0).stored().root(), List.of(Bytes.EMPTY))));
    for (AdminMessage message : messages) {
      rogue.sendBytes(message.encode(), s.allBut());
      s.sim.scheduler().runFor(200);
    }

    assertThat(s.wires.sent("*>c", AdminMessage.class)).isEmpty();
    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
    assertThat(s.sim.network().rejections())
        .hasSize(messages.size() * s.cluster().size())
        .allMatch(reason -> reason.endsWith("it is not an admin"));
  }

  @Test
  void aStepDownReplacesThePrimaryOfItsOwnEpochOnly() {
    admin.reconfigure(admin.plan());
    s.actor(SimKeys.ADMIN).sendBytes(new AdminMessage.StepDown(0, 0).encode(), s.allBut());
    s.settle();
    assertThat(s.view(1)).isZero();

    admin.operator.stepDown();
    s.settle();
    s.finish();
    assertThat(s.view(1)).isOne();
  }

  @Test
  void aHandoverNeedsTheSignaturesOfMoreThanFReplicasForThatVeryEnd() {
    Epochs before = s.sim.epochs();
    Change other = admin.plan().revoke(SimKeys.ROGUE).change();
    admin.reconfigure(admin.plan());
    Handover real = s.sim.epochs().since(0).get(0);
    Signature one = real.signatures().get(0);

    assertThat(before.then(real, SimKeys.SCHEME).current()).isEqualTo(s.cluster());
    assertThat(List.of(
            new Handover(real.closing(), List.of(one)),
            new Handover(real.closing(), List.of(one, one)),
            new Handover(
                new Handover.Closing(other, real.closing().checkpoint()), real.signatures())))
        .allSatisfy(forged -> assertThatThrownBy(() -> before.then(forged, SimKeys.SCHEME))
            .isInstanceOf(MalformedException.class));
  }

  @Test
  void anEndorsementOfAnotherEndOrABadlySignedOneDoesNotCount() {
    s.wires.drop("*>*", PeerMessage.Endorsement.class);
    admin.order(admin.prepare(admin.plan()));
    s.settle();
    Digest real = s.wires.last("0>*", PeerMessage.Endorsement.class).closing();
    Actor liar = Intruders.takeOver(s, 2);
    s.wires.heal().drop("01345>*", PeerMessage.Endorsement.class);
    ReplicaId id = new ReplicaId(2);
    Encodable other = out -> out.text("another end");
    Signature signature = Signature.of(s.sim.keyring(id), id, Purpose.HANDOVER, other);

    liar.sendBytes(new PeerMessage.Endorsement(Digest.of(other.encode()), signature).encode(), 0);
    liar.sendBytes(new PeerMessage.Endorsement(real, signature).encode(), 1);
    s.settle();
    assertThat(s.cluster().epoch()).isZero();
    s.finish();
    assertThat(s.cluster().epoch()).isOne();
  }

  private static long slotOf(Outcome decreed) {
    return Decoder.decode(((Outcome.Done) decreed).result(), Decoder::number);
  }
}
