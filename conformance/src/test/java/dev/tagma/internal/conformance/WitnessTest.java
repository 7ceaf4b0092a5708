package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Firmness;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.Claim;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.Actor;
import dev.tagma.internal.script.ConstantService;
import dev.tagma.internal.script.Intruder;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.script.Wires;
import dev.tagma.internal.sim.ForgingTwin;
import dev.tagma.internal.sim.SimClient;
import dev.tagma.internal.sim.SimKeys;
import dev.tagma.internal.state.Audit;
import dev.tagma.internal.zyzzyva.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** Clusters in which only replicas 0, 1 and 2 run the service. */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"PBFT", "ZYZZYVA", "ZYZZYVA5"})
class WitnessTest {
  private static final int WITNESS = 3;

  /**
   * A protocol's own messages.
   *
   * @param opening that without which no new view becomes active
   */
  private record Dialect<C extends Encodable>(
      Class<?> vote,
      Class<?> opening,
      Class<C> checkpoint,
      Function<C, Claim> claim,
      BiFunction<Claim, Signature, C> signed) {
    Claim lastClaim(Wires wires, String route) {
      return claim.apply(wires.last(route, checkpoint));
    }
  }

  private static final Dialect<?> PBFT = new Dialect<>(
      dev.tagma.internal.pbft.Message.Vote.class,
      dev.tagma.internal.pbft.Message.ViewChange.class,
      dev.tagma.internal.pbft.Message.Checkpoint.class,
      checkpoint -> checkpoint.claim(),
      dev.tagma.internal.pbft.Message.Checkpoint::new);
  private static final Dialect<?> ZYZZYVA = new Dialect<>(
      Message.Vote.class,
      Message.Confirm.class,
      Message.Checkpoint.class,
      Message.Checkpoint::claim,
      Message.Checkpoint::new);

  private final Script s;
  private final Dialect<?> dialect;

  WitnessTest(ProtocolKind protocol) {
    dialect = protocol == ProtocolKind.PBFT ? PBFT : ZYZZYVA;
    s = new Script(
        new SimKeys(
            protocol,
            1,
            protocol.maxWitnesses(1),
            new Cadence(Script.INTERVAL, Cadence.MAX_BYTES),
            UsigForm.HMAC),
        1,
        Environment.DEFAULT_TIMEOUT_MILLIS);
    IntStream.of(s.allBut(0, 1, 2))
        .forEach(index -> s.sim
            .replica(index)
            .software()
            .setService(() -> new ConstantService(Bytes.utf8("never asked"))));
    s.startAllBut();
  }

  @Test
  void aWitnessHasNothingToAudit() {
    List<Audit.Report> reports = new ArrayList<>();
    s.startAllBut().sim.replica(WITNESS).audit(reports::add);

    s.settle();

    assertThat(reports).containsExactly(new Audit.Report(0, 0, 0));
  }

  @Test
  void witnessesCarryTheFastPathAndCheckpointsWithNoState() {
    s.write(1);
    s.sim.replica(WITNESS).setStoreFull(true);
    s.settle();

    assertThat(s.millisOf(() -> s.write(10 * Script.WINDOW))).isLessThan(5 * 10 * Script.WINDOW);
    s.settle();
    s.complete(s.oracle.read(s.client, false));
    s.sim.awaitAgreement();

    assertThat(s.wires.sent(WITNESS + ">c", ToClient.Reply.class))
        .isNotEmpty()
        .allMatch(reply -> reply.results().equals(Results.NONE));
    assertThat(s.wires.sent("c>*", ToReplica.Ask.class)).isEmpty();
    assertThat(s.sim.replica(WITNESS).disk().bytes())
        .isLessThan(2 * s.sim.replica(1).disk().bytes());
  }

  @Test
  void witnessesAndOneExecutorVouchForNoResult() {
    s.open("a");
    s.wires.heal().drop("01>c", ToClient.Reply.class);
    s.call("a");
    s.settle();

    assertThat(s.wires.sent("2>c", ToClient.Reply.class))
        .anyMatch(reply -> reply.firmness() != Firmness.SPECULATIVE);
    assertThat(s.completed("a")).isFalse();
    s.wires.heal().drop("0>c");
    s.sim.await("two executors are enough", () -> s.completed("a"));
  }

  @Test
  void aWitnessSignsNoRootThatFewerThanFPlusOneExecutorsHaveSigned() {
    s.wires.drop("01>*", dialect.checkpoint());
    Intruder liar = Intruders.takeOver(s, 2);
    s.write(Script.INTERVAL);
    s.settle();
    Claim lie = ForgingTwin.withFalseRoot(dialect.lastClaim(s.wires, "0>*"));
    ReplicaId signer = new ReplicaId(2);
    liar.send(dialect.signed().apply(lie, lie.sign(s.sim.keyring(signer), signer)), s.allBut(2));
    s.settle();

    assertThat(s.wires.sent("345>*", dialect.checkpoint())).isEmpty();
    s.finish();
    assertThat(dialect.lastClaim(s.wires, WITNESS + ">*").snapshot().root())
        .isEqualTo(s.status(0).stored().root());
  }

  @Test
  void aWitnessIsPassedOverAsThePrimary() {
    s.write(1);
    s.depose(WITNESS - 1, 1);
    s.wires.forget();

    s.write(1);

    assertThat(s.view(1)).isEqualTo(WITNESS);
    assertThat(s.wires.sent("0>*", PeerMessage.Offer.class)).isNotEmpty();
    assertThat(s.wires.sent(WITNESS + ">*", PeerMessage.Offer.class)).isEmpty();
  }

  @Test
  void underVersion1AWitnessLeadsAndARetryThatItOrdersAgainCompletesOnce() {
    Cluster latest = this.s.cluster();
    SimKeys keys = new SimKeys(
        latest.protocol(),
        1,
        latest.witnesses(),
        latest.cadence(),
        latest.usigForm(),
        0,
        UsigBackend.NONSECURE,
        ExecutionRules.VERSION_1);
    Script s = new Script(keys, 1, 40_000).startAllBut();
    s.write(1);
    s.sim.replica(0).kill();
    s.depose(WITNESS - 1, 1);
    s.wires.drop("*>c", ToClient.Reply.class);
    SimClient.Pending call = s.oracle.write(s.client, false, 0);
    s.settle();

    s.wires.heal();
    s.complete(call);

    assertThat(s.view(1)).isEqualTo(WITNESS);
    assertThat(s.oracle.commandsExecuted()).isEqualTo(2);
  }

  @Test
  void anOldRequestSentToTheWitnessesChangesNoView() {
    s.write(1);
    Actor rogue = s.actor(s.client.id());

    rogue.sendBytes(
        new ToReplica.Submit(true, s.wires.last("c>*", ToReplica.Submit.class).envelope()).encode(),
        s.allBut(0, 1, 2));
    s.sim.scheduler().runFor(60_000);

    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  @Test
  void aWitnessThatLedAViewTakesNoOldRequestIntoTheNext() {
    s.write(1);
    Envelope old = s.wires.last("c>*", ToReplica.Submit.class).envelope();
    s.wires.drop("*>*", dialect.opening());
    s.complain(WITNESS - 1, 0);
    s.sim.scheduler().runFor(100);
    s.actor(s.client.id()).sendBytes(new ToReplica.Submit(true, old).encode(), WITNESS);
    s.sim.scheduler().runFor(100);

    s.complain(s.cluster().size() - 1, 0);
    s.sim.scheduler().runFor(100);
    s.wires.heal().forget();
    s.sim.scheduler().runFor(60_000);

    assertThat(s.wires.sent("*>*", PeerMessage.Complained.class))
        .flatExtracting(PeerMessage.Complained::complaints)
        .allMatch(complaint -> complaint.view() < s.cluster().size());
  }

  @Test
  void aWitnessSignsNoCheckpointWhileItCouldStillAnswerAReadFromBeforeIt() {
    s.sim.replica(WITNESS).pauseStage("execute", 10_000);

    s.write(Script.INTERVAL);
    s.settle();

    assertThat(s.status(0).stored().slot()).isEqualTo(Script.INTERVAL);
    assertThat(s.wires.sent(WITNESS + ">*", dialect.vote())).isNotEmpty();
    assertThat(s.wires.sent(WITNESS + ">*", dialect.checkpoint())).isEmpty();
  }

  @Test
  void aWitnessThatWasAwayForLongFetchesNoStateAndStandsInForAnExecutor() {
    s.sim.replica(WITNESS).kill();
    s.write(8 * Script.WINDOW);
    s.sim.replica(1).kill();

    s.start(WITNESS).write(2 * Script.WINDOW);

    s.sim.awaitAgreement();
    assertThat(s.sim.network().stateParts()).isZero();
  }

  @Test
  void anExecutorThatLostItsStateAsksNoWitnessForIt() {
    s.write(8 * Script.WINDOW);
    s.sim.replica(1).loseState();

    s.start(1).finish();

    assertThat(s.wires.sent("1>02", PeerMessage.WantState.class)).isNotEmpty();
    assertThat(s.wires.sent("1>345", PeerMessage.WantState.class)).isEmpty();
  }
}
