package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.sim.cluster.SimClient;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests with trusted counters as slow as the TPM in section 7.4 of the MinBFT paper (Veronese et
 * al., 2013): a USIG certificate takes 797 ms, and at most one is made every 3.5 s.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(names = {"MINBFT", "MINZYZZYVA"})
class SlowCounterTest {
  private static final int UI_MILLIS = 797;
  private static final int INTERVAL_MILLIS = 3_500;

  private final ScriptedCluster s;

  SlowCounterTest(ProtocolKind protocol) {
    SimKeys keys = new SimKeys(
        protocol,
        1,
        0,
        new CheckpointInterval(ScriptedCluster.INTERVAL, CheckpointInterval.MAX_BYTES),
        UsigForm.SIGNATURE,
        INTERVAL_MILLIS);
    s = new ScriptedCluster(keys, 1, OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    s.sim.replicas().forEach(replica -> replica.slowUsig(UI_MILLIS, INTERVAL_MILLIS));
    s.startAllBut();
  }

  @Test
  void theViewHoldsThroughCheckpointsUnderAStreamOfCalls() {
    s.write(1);
    List<SimClient.SimCall> calls = new ArrayList<>();

    for (int i = 0; i < 400; i++) {
      calls.add(s.oracle.write(s.client, false, 0));
      s.sim.scheduler().runFor(250);
    }
    calls.forEach(s::complete);

    assertThat(List.of(s.view(0), s.view(1), s.view(2))).containsOnly(0L);
    assertThat(s.status(0).stored().slot()).isGreaterThan(2L * ScriptedCluster.INTERVAL);
  }

  @Test
  void oneViewChangeReplacesADeadPrimary() {
    s.write(2 * ScriptedCluster.INTERVAL + 1);

    s.sim.replica(0).kill();
    s.write(ScriptedCluster.INTERVAL + 1);

    assertThat(List.of(s.view(1), s.view(2))).containsOnly(1L);
    s.start(0).finish();
    assertThat(s.view(0)).isEqualTo(1);
  }

  @Test
  @Tag("long")
  void anIdleClusterSpendsNoCounterValueEvenWithAReplicaDown() {
    s.write(ScriptedCluster.INTERVAL + 1);
    s.sim.scheduler().runFor(60_000);
    List<Long> spent = counterValuesSpent();

    s.sim.scheduler().runFor(600_000);
    s.sim.replica(0).kill();
    s.sim.scheduler().runFor(600_000);
    s.start(0).sim.scheduler().runFor(600_000);

    assertThat(counterValuesSpent()).isEqualTo(spent).anyMatch(values -> values > 0);
  }

  private List<Long> counterValuesSpent() {
    return s.sim.replicas().stream().map(SimReplica::counterValuesSpent).toList();
  }
}
