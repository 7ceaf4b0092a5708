package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.EncodedResults;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.script.ConstantService;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests that large requests and results cross the network as few times as possible, and that a
 * replica or client which withholds one causes only a short delay.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class LargeMessagesTest {
  private static final Bytes LARGE = Bytes.of(new byte[20_000]);

  private final ScriptedCluster s;

  /**
   * Starts a cluster whose service answers every call with a large result, and opens the client's
   * session.
   */
  LargeMessagesTest(ProtocolKind protocol) {
    s = new ScriptedCluster(protocol, 1, 1, CheckpointInterval.DEFAULT);
    s.sim
        .replicas()
        .forEach(replica -> replica.build().setService(() -> new ConstantService(LARGE)));
    s.startAllBut().complete(call(Operation.Kind.NOTHING, Bytes.EMPTY));
    s.runBriefly();
    s.network.clearRecorded();
  }

  @Test
  void oneReplicaSendsALargeResultAndTheOthersItsHash() {
    assertLargeResult(call(Operation.Kind.COMMAND, Bytes.EMPTY));
    s.runBriefly();
    assertLargeResult(call(Operation.Kind.QUERY, Bytes.EMPTY));

    assertThat(repliers(ToClient.Reply.class, ToClient.Reply::results)).hasSize(1);
    assertThat(repliers(ToClient.ReadAnswers.class, ToClient.ReadAnswers::results))
        .hasSize(1);
    assertThat(s.network.sent("c>*", ToReplica.Submit.class)).hasSize(1);
  }

  /**
   * Eight queries are made at once, and each result is a third of what one answer may hold. All
   * must complete as one-round reads, in the order of the calls.
   */
  @Test
  void readsThatOverfillOneAnswerTakeFurtherRoundsAndAreNotOrdered() {
    Bytes third = Bytes.of(new byte[Limits.REPLY_FULL_BYTES / 3]);
    ScriptedCluster reads =
        new ScriptedCluster(s.cluster().protocol(), 1, 1, CheckpointInterval.DEFAULT);
    reads
        .sim
        .replicas()
        .forEach(replica -> replica.build().setService(() -> new ConstantService(third)));
    reads.startAllBut().runBriefly();
    List<Integer> order = new ArrayList<>();

    List<SimClient.SimCall> calls = IntStream.range(0, 8)
        .mapToObj(i -> reads.client.call(
            new Operation(Operation.Kind.QUERY, Bytes.EMPTY), outcome -> order.add(i)))
        .toList();

    calls.forEach(call -> assertThat(reads.sim.await(call)).isEqualTo(new CallOutcome.Done(third)));
    assertThat(order).isSorted();
    assertThat(reads.network.sent("c>*", ToReplica.Submit.class)).isEmpty();
  }

  /**
   * The <em>replier</em> is the one replica that the client has chosen to send large results whole.
   * Here it sends a wrong result, or only the digest. The first call waits briefly and asks another
   * replica. The second call must not wait, because the client has changed its replier.
   */
  @ParameterizedTest(name = "it lies: {0}")
  @ValueSource(booleans = {false, true})
  void aReplierThatWithholdsTheResultCostsOneShortWait(boolean lies) {
    assertLargeResult(call(Operation.Kind.COMMAND, Bytes.EMPTY));
    ReplicaId replier =
        new ReplicaId(repliers(ToClient.Reply.class, ToClient.Reply::results).get(0));
    s.sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(replier)
          && s.network.decode(from, to, bytes) instanceof ToClient.Reply real
          && real.results().isWhole()) {
        EncodedResults instead =
            lies ? EncodedResults.whole(LARGE) : real.results().digestIfLarge();
        s.sim
            .scheduler()
            .after(
                0,
                () -> s.injectAtClients(
                    replier.index(),
                    new ToClient.Reply(
                        0,
                        real.position(),
                        real.commitLevel(),
                        real.session(),
                        real.first(),
                        instead)));
        return false;
      }
      return true;
    });

    assertThat(s.millisOf(() -> assertLargeResult(call(Operation.Kind.COMMAND, Bytes.EMPTY))))
        .isBetween(20L, 60L);
    assertThat(s.millisOf(() -> assertLargeResult(call(Operation.Kind.COMMAND, Bytes.EMPTY))))
        .isLessThan(20);
  }

  @Test
  void thePrimaryOrdersALargeRequestByItsDigest() {
    assertLargeResult(call(Operation.Kind.COMMAND, LARGE));
    s.runBriefly();

    assertThat(s.network.sent("*>*", PeerMessage.Offer.class)).isEmpty();
    assertThat(s.network.sent("0>*", PeerMessage.CompactBatch.class))
        .isNotEmpty()
        .allMatch(outline -> outline.encode().length < 150);
    assertThat(s.sim.executed(2)).isEqualTo(s.sim.executed(0));
  }

  /**
   * The client's large envelopes reach only the primary, which names them by their digests. For the
   * first envelope the backups wait and then ask the primary. After that the primary sends whole
   * batches, so the second envelope is not delayed.
   */
  @Test
  void aClientThatKeepsItsLargeRequestsFromTheBackupsDelaysOneBatch() {
    s.network.drop("c>12345", ToReplica.SubmitToAll.class);

    assertThat(s.millisOf(() -> assertLargeResult(call(Operation.Kind.COMMAND, LARGE))))
        .isBetween(1L, 200L);
    s.runBriefly();
    assertThat(s.millisOf(() -> assertLargeResult(call(Operation.Kind.COMMAND, LARGE))))
        .isLessThan(20);
  }

  private SimClient.SimCall call(Operation.Kind kind, Bytes payload) {
    return s.client.call(new Operation(kind, payload), outcome -> {});
  }

  private void assertLargeResult(SimClient.SimCall call) {
    assertThat(s.sim.await(call)).isEqualTo(new CallOutcome.Done(LARGE));
  }

  /**
   * Returns the ids of the replicas that have sent a client whole results, and not only their
   * digest, in messages of the given kind.
   */
  private <T> List<Integer> repliers(Class<T> kind, Function<T, EncodedResults> results) {
    return IntStream.of(s.allBut())
        .filter(index -> s.network.sent(index + ">c", kind).stream()
            .map(results)
            .anyMatch(EncodedResults::isWhole))
        .boxed()
        .toList();
  }
}
