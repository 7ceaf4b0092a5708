package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.Results;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.script.ConstantService;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimClient;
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
 * Large requests and results cross the network as few times as they can, and nobody can hold them
 * up.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class LargeMessagesTest {
  private static final Bytes LARGE = Bytes.of(new byte[20_000]);

  private final Script s;

  /** Makes a cluster whose service answers everything with a large result. */
  LargeMessagesTest(ProtocolKind protocol) {
    s = new Script(protocol, 1, 1, Cadence.DEFAULT);
    s.sim
        .replicas()
        .forEach(replica -> replica.software().setService(() -> new ConstantService(LARGE)));
    s.startAllBut().complete(call(Operation.Kind.NOTHING, Bytes.EMPTY));
    s.settle();
    s.wires.forget();
  }

  @Test
  void oneReplicaSendsALargeResultAndTheOthersItsHash() {
    assertLarge(call(Operation.Kind.COMMAND, Bytes.EMPTY));
    s.settle();
    assertLarge(call(Operation.Kind.QUERY, Bytes.EMPTY));

    assertThat(repliers(ToClient.Reply.class, ToClient.Reply::results)).hasSize(1);
    assertThat(repliers(ToClient.Answers.class, ToClient.Answers::results)).hasSize(1);
    assertThat(s.wires.sent("c>*", ToReplica.Submit.class)).hasSize(1);
  }

  @Test
  void readsThatOverfillOneAnswerTakeFurtherRoundsAndAreNotOrdered() {
    Bytes third = Bytes.of(new byte[Limits.REPLY_FULL_BYTES / 3]);
    Script reads = new Script(s.cluster().protocol(), 1, 1, Cadence.DEFAULT);
    reads
        .sim
        .replicas()
        .forEach(replica -> replica.software().setService(() -> new ConstantService(third)));
    reads.startAllBut().settle();
    List<Integer> order = new ArrayList<>();

    List<SimClient.Pending> calls = IntStream.range(0, 8)
        .mapToObj(i -> reads.client.call(
            new Operation(Operation.Kind.QUERY, Bytes.EMPTY), outcome -> order.add(i)))
        .toList();

    calls.forEach(call -> assertThat(reads.sim.await(call)).isEqualTo(new Outcome.Done(third)));
    assertThat(order).isSorted();
    assertThat(reads.wires.sent("c>*", ToReplica.Submit.class)).isEmpty();
  }

  @ParameterizedTest(name = "it lies: {0}")
  @ValueSource(booleans = {false, true})
  void aReplierThatWithholdsTheResultCostsOneShortWait(boolean lies) {
    assertLarge(call(Operation.Kind.COMMAND, Bytes.EMPTY));
    ReplicaId replier =
        new ReplicaId(repliers(ToClient.Reply.class, ToClient.Reply::results).get(0));
    s.sim.network().setFilter((from, to, bytes) -> {
      if (from.equals(replier)
          && s.wires.decode(from, to, bytes) instanceof ToClient.Reply real
          && real.results().isWhole()) {
        Results instead = lies ? Results.whole(LARGE) : real.results().brief();
        s.sim
            .scheduler()
            .after(
                0,
                () -> s.tellClients(
                    replier.index(),
                    new ToClient.Reply(
                        0,
                        real.position(),
                        real.firmness(),
                        real.session(),
                        real.first(),
                        instead)));
        return false;
      }
      return true;
    });

    assertThat(s.millisOf(() -> assertLarge(call(Operation.Kind.COMMAND, Bytes.EMPTY))))
        .isBetween(20L, 60L);
    assertThat(s.millisOf(() -> assertLarge(call(Operation.Kind.COMMAND, Bytes.EMPTY))))
        .isLessThan(20);
  }

  @Test
  void thePrimaryOrdersALargeRequestByItsDigest() {
    assertLarge(call(Operation.Kind.COMMAND, LARGE));
    s.settle();

    assertThat(s.wires.sent("*>*", PeerMessage.Offer.class)).isEmpty();
    assertThat(s.wires.sent("0>*", PeerMessage.Outline.class))
        .isNotEmpty()
        .allMatch(outline -> outline.encode().length < 150);
    assertThat(s.sim.executed(2)).isEqualTo(s.sim.executed(0));
  }

  @Test
  void aClientThatKeepsItsLargeRequestsFromTheBackupsDelaysOneBatch() {
    s.wires.drop("c>12345", ToReplica.Share.class);

    assertThat(s.millisOf(() -> assertLarge(call(Operation.Kind.COMMAND, LARGE))))
        .isBetween(1L, 200L);
    s.settle();
    assertThat(s.millisOf(() -> assertLarge(call(Operation.Kind.COMMAND, LARGE))))
        .isLessThan(20);
  }

  private SimClient.Pending call(Operation.Kind kind, Bytes payload) {
    return s.client.call(new Operation(kind, payload), outcome -> {});
  }

  private void assertLarge(SimClient.Pending call) {
    assertThat(s.sim.await(call)).isEqualTo(new Outcome.Done(LARGE));
  }

  /** Returns the replicas that have sent whole results in a kind of message. */
  private <T> List<Integer> repliers(Class<T> kind, Function<T, Results> results) {
    return IntStream.of(s.allBut())
        .filter(index ->
            s.wires.sent(index + ">c", kind).stream().map(results).anyMatch(Results::isWhole))
        .boxed()
        .toList();
  }
}
