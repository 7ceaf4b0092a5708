package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.function.LongFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of a client's calls and sessions across the start of a new epoch, also when that epoch
 * changes the client's own keys or role.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class EpochClientTest {
  private final ScriptedCluster s;
  private final ScriptedAdmin admin;

  EpochClientTest(ProtocolKind protocol) {
    s = ScriptedCluster.withTimers(protocol, 1).startAllBut();
    admin = new ScriptedAdmin(s);
    s.write(2);
  }

  /**
   * A write is executed in epoch 0, but all its replies are lost. Epoch 1 gives the client new
   * keys, and the client resends the write in the same session. It must get the cached reply, which
   * names a slot of epoch 0.
   */
  @Test
  void aCommandWhoseRepliesWereLostInTheOldEpochDoesNotRunAgainInTheNew() {
    admin.submitAndAwaitOutcome(new AdminCommand.Checkpoint());
    AdminCommand.Reconfigure command =
        admin.prepare(admin.plan().addClient(s.client.id(), Caller.Role.READ_WRITE));
    s.network.drop("*>c", ToClient.Reply.class);
    SimClient.SimCall call = s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(50);
    admin.submitAndAwaitEpoch(command);
    s.runBriefly();
    s.network.heal().clearRecorded();

    s.complete(call);
    s.finish();
    assertThat(s.oracle.commandsExecuted()).isEqualTo(4);
    assertThat(s.network.sent("*>c", ToClient.Reply.class))
        .anyMatch(
            reply -> reply.epoch() == 1 && reply.position().slot() < s.cluster().startSlot());
  }

  /**
   * Two replicas send final replies that differ only in their epoch, which must not complete the
   * call. A second reply of the client's own epoch does complete it.
   */
  @Test
  void repliesOfTwoEpochsAreNotCountedTogether() {
    s.network.drop("c>*", ToReplica.Submit.class);
    SimClient.SimCall call = s.client.call(Operation.NOTHING, outcome -> {});
    Envelope.Header header =
        s.network.last("c>*", ToReplica.Submit.class).envelope().header();
    LongFunction<ToClient.Reply> reply = epoch -> new ToClient.Reply(
        epoch,
        new Position(0, 9, Digest.of(Bytes.EMPTY)),
        CommitLevel.FINAL,
        header.session(),
        header.first(),
        EncodedResults.whole(Bytes.of(Result.done(Bytes.EMPTY).encode())));

    s.injectAtClients(2, reply.apply(0));
    s.injectAtClients(1, reply.apply(1));
    assertThat(call.outcome()).isEmpty();
    s.injectAtClients(1, reply.apply(0));
    assertThat(call.outcome()).isPresent();
  }

  @Test
  void aReadThatIsUnderWayGoesOnInTheNewEpoch() {
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    s.network.drop("*>c", ToClient.ReadAnswers.class);
    SimClient.SimCall read = s.oracle.read(s.client, false);
    admin.submitAndAwaitEpoch(command);
    s.client.enterEpoch(s.sim.epochs());

    s.complete(read);
  }

  /**
   * The envelope's signature covers its epoch, so a replica of the next epoch finds the envelope
   * badly signed.
   */
  @Test
  void anEnvelopeOfAnEarlierEpochIsRejected() {
    Envelope old = s.envelope("a");
    admin.reconfigure(admin.plan());
    s.newSender(old.header().client()).sendBytes(new ToReplica.Submit(false, old).encode(), 0);
    s.runBriefly();

    s.finish();
    assertThat(s.finalOrder()).isEmpty();
    assertThat(s.sim.network().rejections()).singleElement().asString().endsWith("badly signed");
  }

  /**
   * A client is revoked while it has a write in flight that no replica has received. Later the
   * client is added again, and the write is submitted under the client's new keys, in its old
   * session. The revocation has evicted that session, so the write must not be executed.
   */
  @Test
  void aRevokedClientsCallsEndAtOnceAndItsSessionsAreGoneIfItComesBack() {
    ClientId name = SimKeys.WRITERS.get(1);
    SimClient revoked = s.sim.newClient(name, 600_000);
    s.complete(s.oracle.write(revoked, false, 0));
    s.network.drop("c>*", ToReplica.Submit.class);
    SimClient.SimCall sent = s.oracle.write(revoked, false, 0);
    Envelope unordered = s.network.last("c>*", ToReplica.Submit.class).envelope();
    s.sim.network().setFilter((from, to, message) -> !from.equals(name));
    admin.reconfigure(admin.plan().revokeClient(name));

    assertThat(sent.outcome()).containsInstanceOf(CallOutcome.Unknown.class);
    assertThat(s.oracle.write(revoked, false, 0).outcome())
        .containsInstanceOf(CallOutcome.NotExecuted.class);

    s.network.heal();
    admin.reconfigure(admin.plan().addClient(name, Caller.Role.READ_WRITE));
    Envelope again = Envelope.sign(unordered.header(), unordered.operations(), s.sim.keyring(name));
    s.newSender(name).sendBytes(new ToReplica.Submit(false, again).encode(), 0);
    s.runBriefly();
    s.finish();
    assertThat(s.oracle.placeOf(sent.operation())).isZero();
  }

  @Test
  void aClientThatAnEpochMakesReadOnlyStillReads() {
    admin.reconfigure(admin.plan().addClient(s.client.id(), Caller.Role.READ_ONLY));

    assertThat(s.sim.await(s.oracle.write(s.client, false, 0)))
        .isInstanceOf(CallOutcome.NotExecuted.class);
    s.complete(s.oracle.read(s.client, false));
  }
}
