package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.ForwardingHost;
import dev.tagma.internal.sim.Software;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What replicas report when their services write different values. */
class OtherRootsTest {
  /** Writes its own value, and gives the same result as all others. */
  private record Writer(int value) implements Service {
    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      tx.put(Bytes.utf8("key"), Bytes.utf8("value " + value));
      return Bytes.EMPTY;
    }

    @Override
    public Bytes query(Bytes query, State state) {
      return Bytes.EMPTY;
    }
  }

  private final Map<Integer, List<ReplicaId>> reported = new TreeMap<>();

  @ParameterizedTest
  @EnumSource
  void eachReplicaNamesAllThatDifferWhoeverSignedFirst(ProtocolKind protocol) {
    Script script = runOneInterval(protocol, index -> index);

    for (int index : script.allBut()) {
      assertThat(reported.get(index))
          .containsExactlyElementsOf(
              IntStream.of(script.allBut(index)).mapToObj(ReplicaId::new).toList());
    }
  }

  @ParameterizedTest
  @EnumSource
  void equalStatesAreNotReported(ProtocolKind protocol) {
    Script script = runOneInterval(protocol, index -> 0);

    assertThat(script.status(0).stored().slot()).isEqualTo(Script.INTERVAL);
    assertThat(reported).isEmpty();
  }

  private Script runOneInterval(ProtocolKind protocol, IntUnaryOperator valueOf) {
    Script script = new Script(protocol, 1);
    for (int index : script.allBut()) {
      Software software = script.sim.replica(index).software();
      software.setService(() -> new Writer(valueOf.applyAsInt(index)));
      software.wrapHost(host -> new ForwardingHost(host) {
        @Override
        public void reportOtherRoots(long slot, List<ReplicaId> peers) {
          reported.put(index, peers);
        }
      });
    }
    script.startAllBut();
    for (int i = 0; i < Script.INTERVAL; i++) {
      script.complete(
          script.client.call(new Operation(Operation.Kind.COMMAND, Bytes.EMPTY), outcome -> {}));
    }
    script.sim.scheduler().runFor(2_000);
    return script;
  }
}
