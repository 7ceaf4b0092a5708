package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import java.util.function.LongFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What a client sees of a new epoch. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class EpochClientTest {
  private final Script s;
  private final Admin admin;

  EpochClientTest(ProtocolKind protocol) {
    s = Script.withTimers(protocol, 1).startAllBut();
    admin = new Admin(s);
    s.write(2);
  }

  @Test
  void aCommandWhoseRepliesWereLostInTheOldEpochDoesNotRunAgainInTheNew() {
    admin.order(new Decree.Checkpoint());
    Decree.Reconfigure decree =
        admin.prepare(admin.plan().admit(s.client.id(), Caller.Role.READ_WRITE));
    s.wires.drop("*>c", ToClient.Reply.class);
    SimClient.Pending call = s.oracle.write(s.client, false, 0);
    s.sim.scheduler().runFor(50);
    admin.enact(decree);
    s.settle();
    s.wires.heal().forget();

    s.complete(call);
    s.finish();
    assertThat(s.oracle.commandsExecuted()).isEqualTo(4);
    assertThat(s.wires.sent("*>c", ToClient.Reply.class))
        .anyMatch(
            reply -> reply.epoch() == 1 && reply.position().slot() < s.cluster().startSlot());
  }

  @Test
  void repliesOfTwoEpochsAreNotCountedTogether() {
    s.wires.drop("c>*", ToReplica.Submit.class);
    SimClient.Pending call = s.client.call(Operation.NOTHING, outcome -> {});
    Envelope.Header header =
        s.wires.last("c>*", ToReplica.Submit.class).envelope().header();
    LongFunction<ToClient.Reply> reply = epoch -> new ToClient.Reply(
        epoch,
        new Position(0, 9, Digest.of(Bytes.EMPTY)),
        Firmness.FINAL,
        header.session(),
        header.first(),
        Results.whole(Bytes.of(Result.done(Bytes.EMPTY).encode())));

    s.tellClients(2, reply.apply(0));
    s.tellClients(1, reply.apply(1));
    assertThat(call.outcome()).isEmpty();
    s.tellClients(1, reply.apply(0));
    assertThat(call.outcome()).isPresent();
  }

  @Test
  void aReadThatIsUnderWayGoesOnInTheNewEpoch() {
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    s.wires.drop("*>c", ToClient.Answers.class);
    SimClient.Pending read = s.oracle.read(s.client, false);
    admin.enact(decree);

    s.complete(read);
    assertThat(s.client.epochs().number()).isOne();
  }

  @Test
  void anEnvelopeOfAnEarlierEpochIsRejected() {
    Envelope old = s.envelope("a");
    admin.reconfigure(admin.plan());
    s.actor(old.header().client()).sendBytes(new ToReplica.Submit(false, old).encode(), 0);
    s.settle();

    s.finish();
    assertThat(s.order()).isEmpty();
    assertThat(s.sim.network().rejections()).singleElement().asString().endsWith("badly signed");
  }

  @Test
  void aRevokedClientsCallsEndAtOnceAndItsSessionsAreGoneIfItComesBack() {
    ClientId name = SimKeys.WRITERS.get(1);
    SimClient revoked = s.sim.newClient(name, 600_000);
    s.complete(s.oracle.write(revoked, false, 0));
    s.wires.drop("c>*", ToReplica.Submit.class);
    SimClient.Pending sent = s.oracle.write(revoked, false, 0);
    Envelope unordered = s.wires.last("c>*", ToReplica.Submit.class).envelope();
    s.sim.network().setFilter((from, to, message) -> !from.equals(name));
    admin.reconfigure(admin.plan().revoke(name));

    assertThat(sent.outcome()).containsInstanceOf(Outcome.Unknown.class);
    assertThat(s.oracle.write(revoked, false, 0).outcome())
        .containsInstanceOf(Outcome.NotExecuted.class);

    s.wires.heal();
    admin.reconfigure(admin.plan().admit(name, Caller.Role.READ_WRITE));
    Envelope again = Envelope.sign(unordered.header(), unordered.operations(), s.sim.keyring(name));
    s.actor(name).sendBytes(new ToReplica.Submit(false, again).encode(), 0);
    s.settle();
    s.finish();
    assertThat(s.oracle.placeOf(sent.operation())).isZero();
  }

  @Test
  void aClientThatAnEpochMakesReadOnlyStillReads() {
    admin.reconfigure(admin.plan().admit(s.client.id(), Caller.Role.READ_ONLY));

    assertThat(s.sim.await(s.oracle.write(s.client, false, 0)))
        .isInstanceOf(Outcome.NotExecuted.class);
    s.complete(s.oracle.read(s.client, false));
  }
}
