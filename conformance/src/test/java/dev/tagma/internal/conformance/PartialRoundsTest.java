package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.message.Result;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests the one-round reads whose queries only f+1 replicas run, while the others report their
 * position.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(value = ProtocolKind.class, mode = EnumSource.Mode.EXCLUDE, names = "ZYZZYVA5")
class PartialRoundsTest {
  private static final int QUERIES = 8;

  private final ProtocolKind protocol;
  private final ScriptedCluster s;

  PartialRoundsTest(ProtocolKind protocol) {
    this.protocol = protocol;
    s = new ScriptedCluster(protocol, 1, 1, CheckpointInterval.DEFAULT).startAllBut();
    s.write(1);
    s.runBriefly();
  }

  @Test
  void twoReplicasRunTheQueriesAndNothingIsOrdered() {
    long slots = s.sim.executed(0);

    expectDone(read());

    assertThat(runners()).hasSize(2);
    assertThat(s.sim.executed(0)).isEqualTo(slots);
  }

  @Test
  void noQueryCompletesUntilEveryReplicaHasAnswered() {
    List<SimClient.SimCall> calls = readWithoutAnswers();
    int last = nonRunner();
    IntStream.of(s.allBut(last)).forEach(replica -> deliver(replica, answer -> answer));
    assertThat(calls).allMatch(call -> call.outcome().isEmpty());

    deliver(last, answer -> answer);

    assertThat(calls).allMatch(call -> call.outcome().isPresent());
  }

  /** Both runners may have missed a completed write, if one of them is faulty. */
  @Test
  void aReplicaThatIsAheadOfTheRunnersFailsTheRound() {
    List<SimClient.SimCall> calls = readWithoutAnswers();

    failRound(nonRunner(), PartialRoundsTest::oneSlotLater);

    expectPendingAndThenDone(calls);
  }

  /** A faulty runner could otherwise give a stale runner's results at the others' position. */
  @Test
  void aRunnerAtAnotherPositionFailsTheRoundEvenIfItsResultsAreEqual() {
    List<SimClient.SimCall> calls = readWithoutAnswers();

    failRound(runners().get(0), PartialRoundsTest::oneSlotLater);

    expectPendingAndThenDone(calls);
  }

  @Test
  void aRunnerWithOtherResultsFailsTheRound() {
    List<SimClient.SimCall> calls = readWithoutAnswers();
    EncodedResults forged =
        EncodedResults.whole(Bytes.of(Result.failed("forged").encode()));

    failRound(
        runners().get(0),
        real -> new ToClient.ReadAnswers(real.epoch(), real.round(), real.position(), forged));

    expectPendingAndThenDone(calls);
  }

  @Test
  void aRefusalIsNotTakenForAPosition() {
    List<SimClient.SimCall> calls = readWithoutAnswers();

    failRound(nonRunner(), real -> at(new Position(0, 0, Digest.of(Bytes.EMPTY)), real));

    expectPendingAndThenDone(calls);
  }

  @Test
  void differentPositionsAreFollowedByAWholeRoundUnlessTheProtocolSpeculates() {
    long slots = s.sim.executed(0);
    List<SimClient.SimCall> calls = readWithoutAnswers();

    failRound(nonRunner(), PartialRoundsTest::oneSlotLater);
    expectDone(calls);

    assertThat(runners()).hasSize(protocol.speculates() ? 2 : s.cluster().size());
    assertThat(s.sim.executed(0) > slots).isEqualTo(protocol.speculates());
  }

  /** Starts a single query, and returns the further queries that wait to share the next round. */
  private List<SimClient.SimCall> read() {
    s.oracle.read(s.client, false);
    return Stream.generate(() -> s.oracle.read(s.client, false)).limit(QUERIES).toList();
  }

  /**
   * Returns the queries of a partial round that all replicas have answered, unheard by the client.
   */
  private List<SimClient.SimCall> readWithoutAnswers() {
    s.network.drop("*>c", ToClient.ReadAnswers.class);
    List<SimClient.SimCall> calls = read();
    s.sim.scheduler().runFor(20);
    IntStream.of(s.allBut()).forEach(replica -> deliver(replica, answer -> answer));
    s.sim.scheduler().runFor(20);
    s.network.heal();
    return calls;
  }

  /** Delivers every replica's answer, and changes that of one replica on the way. */
  private void failRound(int changed, UnaryOperator<ToClient.ReadAnswers> change) {
    IntStream.of(s.allBut(changed)).forEach(replica -> deliver(replica, answer -> answer));
    deliver(changed, change);
  }

  private void deliver(int replica, UnaryOperator<ToClient.ReadAnswers> change) {
    ToClient.ReadAnswers answer = s.network.last(replica + ">c", ToClient.ReadAnswers.class);
    s.client.inject(new ReplicaId(replica), change.apply(answer).encode());
  }

  /** Returns the replicas that were sent the queries of the last round. */
  private List<Integer> runners() {
    return IntStream.of(s.allBut())
        .filter(replica ->
            s.network.last("c>" + replica, ToReplica.Read.class).queries().size() == QUERIES)
        .boxed()
        .toList();
  }

  private int nonRunner() {
    return IntStream.of(s.allBut())
        .filter(replica -> !runners().contains(replica))
        .findFirst()
        .orElseThrow();
  }

  private void expectPendingAndThenDone(List<SimClient.SimCall> calls) {
    assertThat(calls).allMatch(call -> call.outcome().isEmpty());
    expectDone(calls);
  }

  private void expectDone(List<SimClient.SimCall> calls) {
    calls.forEach(call -> assertThat(s.sim.await(call)).isInstanceOf(CallOutcome.Done.class));
    s.runBriefly();
  }

  private static ToClient.ReadAnswers oneSlotLater(ToClient.ReadAnswers real) {
    Position old = real.position();
    return at(new Position(old.view(), old.slot() + 1, Digest.of(Bytes.utf8("later"))), real);
  }

  private static ToClient.ReadAnswers at(Position position, ToClient.ReadAnswers real) {
    return new ToClient.ReadAnswers(real.epoch(), real.round(), position, real.results());
  }
}
