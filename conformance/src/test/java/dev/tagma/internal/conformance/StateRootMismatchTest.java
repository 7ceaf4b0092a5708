package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.sim.cluster.ReplicaBuild;
import dev.tagma.internal.sim.protocol.ForwardingReports;
import dev.tagma.internal.sim.protocol.Hosts;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of how a replica reports the peers whose state root at a checkpoint differs from its own,
 * as happens when the service is not deterministic.
 */
class StateRootMismatchTest {
  /**
   * A service that writes the value that it was made with. Its results are equal on all replicas,
   * so only the state roots can differ.
   */
  private record ValueWriter(int value) implements Service {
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

  /** By replica id, the peers that each replica last reported as having a different state root. */
  private final Map<Integer, List<ReplicaId>> reported = new TreeMap<>();

  @ParameterizedTest
  @EnumSource
  void eachReplicaNamesAllPeersWhoseRootsDifferWhoeverSignedFirst(ProtocolKind protocol) {
    ScriptedCluster script = runOneInterval(protocol, index -> index);

    for (int index : script.allBut()) {
      assertThat(reported.get(index))
          .containsExactlyElementsOf(
              IntStream.of(script.allBut(index)).mapToObj(ReplicaId::new).toList());
    }
  }

  @ParameterizedTest
  @EnumSource
  void equalStatesAreNotReported(ProtocolKind protocol) {
    ScriptedCluster script = runOneInterval(protocol, index -> 0);

    assertThat(script.status(0).stored().slot()).isEqualTo(ScriptedCluster.INTERVAL);
    assertThat(reported).isEmpty();
  }

  /**
   * Runs a cluster up to its first checkpoint. The function maps each replica's id to the value
   * that its service writes.
   */
  private ScriptedCluster runOneInterval(ProtocolKind protocol, IntUnaryOperator valueOf) {
    ScriptedCluster script = new ScriptedCluster(protocol, 1);
    for (int index : script.allBut()) {
      ReplicaBuild software = script.sim.replica(index).build();
      software.setService(() -> new ValueWriter(valueOf.applyAsInt(index)));
      software.wrapHost(host -> Hosts.withReports(host, new ForwardingReports(host.reports()) {
        @Override
        public void reportOtherRoots(long slot, List<ReplicaId> peers) {
          reported.put(index, peers);
        }
      }));
    }
    script.startAllBut();
    for (int i = 0; i < ScriptedCluster.INTERVAL; i++) {
      script.complete(
          script.client.call(new Operation(Operation.Kind.COMMAND, Bytes.EMPTY), outcome -> {}));
    }
    script.sim.scheduler().runFor(2_000);
    return script;
  }
}
