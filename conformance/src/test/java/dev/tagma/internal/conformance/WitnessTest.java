package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.message.CommitLevel;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.protocol.CheckpointStatement;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.protocol.ForgingProtocol;
import dev.tagma.internal.sim.script.ConstantService;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.script.ScriptedIntruder;
import dev.tagma.internal.sim.script.ScriptedNetwork;
import dev.tagma.internal.sim.script.ScriptedSender;
import dev.tagma.internal.state.StateVerifier;
import dev.tagma.internal.zyzzyva.Message;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of clusters with witnesses. Replicas 0, 1 and 2 are the executors. All other replicas are
 * witnesses, which order and vote but have no state.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"PBFT", "ZYZZYVA", "ZYZZYVA5"})
class WitnessTest {
  private static final int WITNESS = 3;

  /**
   * The message classes of one protocol family, so that a test can drop or forge them under both
   * PBFT and Zyzzyva.
   *
   * @param viewStart the kind of message without which no new view becomes active
   * @param statementOf returns the statement in a checkpoint message
   * @param newCheckpoint makes a checkpoint message from a statement and its signature
   */
  private record ProtocolMessages<C extends Encodable>(
      Class<?> vote,
      Class<?> viewStart,
      Class<C> checkpoint,
      Function<C, CheckpointStatement> statementOf,
      BiFunction<CheckpointStatement, Signature, C> newCheckpoint) {
    /** Returns the statement of the last checkpoint message that was sent on a route. */
    CheckpointStatement lastStatement(ScriptedNetwork network, String route) {
      return statementOf.apply(network.last(route, checkpoint));
    }
  }

  private static final ProtocolMessages<?> PBFT = new ProtocolMessages<>(
      dev.tagma.internal.pbft.Message.Vote.class,
      dev.tagma.internal.pbft.Message.ViewChange.class,
      dev.tagma.internal.pbft.Message.Checkpoint.class,
      checkpoint -> checkpoint.statement(),
      dev.tagma.internal.pbft.Message.Checkpoint::new);
  private static final ProtocolMessages<?> ZYZZYVA = new ProtocolMessages<>(
      Message.Vote.class,
      Message.Confirm.class,
      Message.Checkpoint.class,
      Message.Checkpoint::statement,
      Message.Checkpoint::new);

  private final ScriptedCluster s;
  private final ProtocolMessages<?> messages;

  /**
   * Starts the cluster. The witnesses get a service with wrong results, which would show if a
   * witness ever ran it.
   */
  WitnessTest(ProtocolKind protocol) {
    messages = protocol == ProtocolKind.PBFT ? PBFT : ZYZZYVA;
    s = new ScriptedCluster(
        new SimKeys(
            protocol,
            1,
            protocol.maxWitnesses(1),
            new CheckpointInterval(ScriptedCluster.INTERVAL, CheckpointInterval.MAX_BYTES),
            UsigForm.HMAC),
        1,
        OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    IntStream.of(s.allBut(0, 1, 2))
        .forEach(index -> s.sim
            .replica(index)
            .build()
            .setService(() -> new ConstantService(Bytes.utf8("never asked"))));
    s.startAllBut();
  }

  @Test
  void aWitnessHasNothingToScrub() {
    List<StateVerifier.Report> reports = new ArrayList<>();
    s.startAllBut().sim.replica(WITNESS).scrub(reports::add);

    s.runBriefly();

    assertThat(reports).containsExactly(new StateVerifier.Report(0, 0, 0));
  }

  /**
   * Any write to the witness's store would fail and stop it. Writes must still complete on the fast
   * path, with replies of the witness that hold no results, and the witness must truncate its log
   * as an executor does.
   */
  @Test
  void witnessesTakePartInTheFastPathAndInCheckpointsWithoutAnyState() {
    s.write(1);
    s.sim.replica(WITNESS).setStoreFull(true);
    s.runBriefly();

    assertThat(s.millisOf(() -> s.write(10 * ScriptedCluster.WINDOW)))
        .isLessThan(5 * 10 * ScriptedCluster.WINDOW);
    s.runBriefly();
    s.complete(s.oracle.read(s.client, false));
    s.sim.awaitAgreement();

    assertThat(s.network.sent(WITNESS + ">c", ToClient.Reply.class))
        .isNotEmpty()
        .allMatch(reply -> reply.results().equals(EncodedResults.NONE));
    assertThat(s.network.sent("c>*", ToReplica.AskReply.class)).isEmpty();
    assertThat(s.sim.replica(WITNESS).disk().bytes())
        .isLessThan(2 * s.sim.replica(1).disk().bytes());
  }

  /**
   * The replies of executors 0 and 1 are dropped. A witness's reply holds no result, so the client
   * has the result from only one replica, which may be Byzantine. The call must wait for a second
   * executor.
   */
  @Test
  void theRepliesOfWitnessesAndOneExecutorDoNotCompleteACall() {
    s.openSessions("a");
    s.network.heal().drop("01>c", ToClient.Reply.class);
    s.call("a");
    s.runBriefly();

    assertThat(s.network.sent("2>c", ToClient.Reply.class))
        .anyMatch(reply -> reply.commitLevel() != CommitLevel.SPECULATIVE);
    assertThat(s.completed("a")).isFalse();
    s.network.heal().drop("0>c");
    s.sim.await("two executors are enough", () -> s.completed("a"));
  }

  /**
   * The checkpoint messages of executors 0 and 1 are dropped, and Byzantine executor 2 signs a
   * false state root. A witness cannot compute a root itself, so it must sign nothing until f+1
   * executors have signed the same root.
   */
  @Test
  void aWitnessSignsNoRootThatFewerThanFPlusOneExecutorsHaveSigned() {
    s.network.drop("01>*", messages.checkpoint());
    ScriptedIntruder byzantine = ScriptedIntruders.takeOver(s, 2);
    s.write(ScriptedCluster.INTERVAL);
    s.runBriefly();
    CheckpointStatement falseStatement =
        ForgingProtocol.withFalseRoot(messages.lastStatement(s.network, "0>*"));
    ReplicaId signer = new ReplicaId(2);
    byzantine.send(
        messages
            .newCheckpoint()
            .apply(falseStatement, falseStatement.sign(s.sim.keyring(signer), signer)),
        s.allBut(2));
    s.runBriefly();

    assertThat(s.network.sent("345>*", messages.checkpoint())).isEmpty();
    s.finish();
    assertThat(messages.lastStatement(s.network, WITNESS + ">*").checkpoint().root())
        .isEqualTo(s.status(0).stored().root());
  }

  @Test
  void aWitnessIsPassedOverAsThePrimary() {
    s.write(1);
    s.forceViewChange(WITNESS - 1, 1);
    s.network.clearRecorded();

    s.write(1);

    assertThat(s.view(1)).isEqualTo(WITNESS);
    assertThat(s.network.sent("0>*", PeerMessage.Offer.class)).isNotEmpty();
    assertThat(s.network.sent(WITNESS + ">*", PeerMessage.Offer.class)).isEmpty();
  }

  /**
   * A witness is the primary, and the replies to a write are lost, so the client resends the write.
   * The witness has no sessions by which to tell that the write was executed, and orders it again.
   * The write must complete, and take effect only once.
   */
  @Test
  void underExecutionVersion1AWitnessLeadsAndARetryThatItOrdersAgainRunsOnce() {
    ScriptedCluster s = startUnderVersion1(40_000);
    s.write(1);
    s.sim.replica(0).kill();
    s.forceViewChange(WITNESS - 1, 1);
    s.network.drop("*>c", ToClient.Reply.class);
    SimClient.SimCall call = s.oracle.write(s.client, false, 0);
    s.runBriefly();

    s.network.heal();
    s.complete(call);

    assertThat(s.view(1)).isEqualTo(WITNESS);
    assertThat(s.oracle.commandsExecuted()).isEqualTo(2);
  }

  /**
   * A faulty client resends an executed request to the witnesses only. A witness has no sessions by
   * which to tell that the request was executed, so it must not wait for the request and then
   * complain.
   */
  @Test
  void anOldRequestSentToTheWitnessesChangesNoView() {
    s.write(1);
    ScriptedSender faultyClient = s.newSender(s.client.id());

    faultyClient.sendBytes(
        new ToReplica.Submit(true, s.network.last("c>*", ToReplica.Submit.class).envelope())
            .encode(),
        s.allBut(0, 1, 2));
    s.sim.scheduler().runFor(60_000);

    assertThat(s.network.sent("*>*", PeerMessage.Complained.class)).isEmpty();
  }

  /**
   * Under execution version 1, the witness becomes the primary of view 3, which is kept from
   * beginning. A client resends an executed request to the witness, which puts it in its pool. The
   * cluster then moves on to view n. The witness must not take the request along as one that waits,
   * and so must not complain of view n.
   */
  @Test
  void anOldRequestSentToAWitnessDuringAViewChangeDoesNotEndALaterView() {
    ScriptedCluster s = startUnderVersion1(OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    assertThat(s.cluster().primary(WITNESS).index()).isEqualTo(WITNESS);
    s.write(1);
    Envelope old = s.network.last("c>*", ToReplica.Submit.class).envelope();
    s.network.drop("*>*", messages.viewStart());
    s.complain(WITNESS - 1, 0);
    s.sim.scheduler().runFor(100);
    s.newSender(s.client.id()).sendBytes(new ToReplica.Submit(true, old).encode(), WITNESS);
    s.sim.scheduler().runFor(100);

    s.complain(s.cluster().size() - 1, 0);
    s.sim.scheduler().runFor(100);
    s.network.heal().clearRecorded();
    s.sim.scheduler().runFor(60_000);

    assertThat(s.network.sent("*>*", PeerMessage.Complained.class))
        .flatExtracting(PeerMessage.Complained::complaints)
        .allMatch(complaint -> complaint.view() < s.cluster().size());
  }

  /**
   * The witness's execution stage is paused, so it could still answer a one-round read as of an
   * earlier slot. It goes on voting. It must sign no checkpoint, since the checkpoint's signers are
   * relied on to have passed that slot.
   */
  @Test
  void aWitnessSignsNoCheckpointWhileItCouldStillAnswerAReadFromBeforeIt() {
    s.sim.replica(WITNESS).pauseStage("execute", 10_000);

    s.write(ScriptedCluster.INTERVAL);
    s.runBriefly();

    assertThat(s.status(0).stored().slot()).isEqualTo(ScriptedCluster.INTERVAL);
    assertThat(s.network.sent(WITNESS + ">*", messages.vote())).isNotEmpty();
    assertThat(s.network.sent(WITNESS + ">*", messages.checkpoint())).isEmpty();
  }

  @Test
  void aWitnessThatWasDownForLongFetchesNoStateAndCompletesTheQuorum() {
    s.sim.replica(WITNESS).kill();
    s.write(8 * ScriptedCluster.WINDOW);
    s.sim.replica(1).kill();

    s.start(WITNESS).write(2 * ScriptedCluster.WINDOW);

    s.sim.awaitAgreement();
    assertThat(s.sim.network().stateParts()).isZero();
  }

  @Test
  void anExecutorThatLostItsStateAsksNoWitnessForIt() {
    s.write(8 * ScriptedCluster.WINDOW);
    s.sim.replica(1).loseState();

    s.start(1).finish();

    assertThat(s.network.sent("1>02", PeerMessage.WantState.class)).isNotEmpty();
    assertThat(s.network.sent("1>345", PeerMessage.WantState.class)).isEmpty();
  }

  /** Starts a second cluster, like {@link #s} but of execution version 1, where witnesses lead. */
  private ScriptedCluster startUnderVersion1(long timeoutMillis) {
    ClusterConfig latest = s.cluster();
    SimKeys keys = new SimKeys(
        latest.protocol(),
        1,
        latest.witnesses(),
        latest.checkpointInterval(),
        latest.usigForm(),
        0,
        UsigBackend.NONSECURE,
        ExecutionRules.VERSION_1);
    return new ScriptedCluster(keys, 1, timeoutMillis).startAllBut();
  }
}
