package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.replica.offline.OfflineStateRebuilder;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.check.LinearizabilityOracle;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.protocol.RunMode;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.storage.CrashPoint;
import dev.tagma.internal.sim.storage.MemoryStore;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of the state that an offline backup rebuilds from the disks of stopped replicas, after a
 * power cut of all. The disks of any n-f replicas must hold every acknowledged write, and fewer
 * disks must be refused.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
@Tag("long")
class OfflineStateRebuilderTest {
  private static final long SEEDS = Long.getLong("tagma.seeds", 100) / 10;

  private final ProtocolKind protocol;

  OfflineStateRebuilderTest(ProtocolKind protocol) {
    this.protocol = protocol;
  }

  /**
   * Each random run ends in a power cut of all replicas. The state is then rebuilt without each
   * replica's disk in turn. A rebuild without the disks of both replica 0 and replica 1 must be
   * refused.
   */
  @Test
  void theDisksOfAllButAnyOneReplicaHoldEveryAcknowledgedWrite() {
    long writes = 0;
    for (long seed = 1; seed <= SEEDS; seed++) {
      LinearizabilityOracle oracle = new LinearizabilityOracle(protocol);
      Simulation sim = new RandomRun(protocol, 1, seed, oracle).runUntilPowerCut();
      for (SimReplica lost : sim.replicas()) {
        assertThatCode(() -> rebuildAndCheck(sim, oracle, machine -> !machine.equals(lost)))
            .as("seed %s without %s", seed, lost.id())
            .doesNotThrowAnyException();
      }
      assertThatThrownBy(
              () -> rebuildAndCheck(sim, oracle, machine -> machine.id().index() > 1))
          .isInstanceOf(OfflineStateRebuilder.TooFewReplicasException.class);
      writes += oracle.commandsExecuted();
    }
    assertThat(writes).isGreaterThan(20 * SEEDS);
  }

  /**
   * Each random run changes the epoch several times, and ends in a power cut. The state is rebuilt
   * from all machines, and then, for each epoch, from all but one of that epoch's members. Such a
   * subset may be refused as too few, but must never give a state that lacks a write.
   */
  @Test
  void acrossEpochsAllDisksHoldEveryAcknowledgedWriteAndFewerDoSoOrAreRefused() {
    long epochs = 0;
    for (long seed = 1; seed <= SEEDS / 2; seed++) {
      LinearizabilityOracle oracle = new LinearizabilityOracle(protocol);
      Simulation sim = new RandomRun(protocol, 1, seed, oracle, RunMode.EPOCHS).runUntilPowerCut();
      assertThatCode(() -> rebuildAndCheck(sim, oracle, machine -> true))
          .as("seed %s", seed)
          .doesNotThrowAnyException();
      for (long epoch = 0; epoch <= sim.epochs().number(); epoch++, epochs++) {
        ClusterConfig cluster = sim.epochs().configAt(epoch);
        ReplicaId lost = sim.scheduler().pick(cluster.replicas());
        Throwable refusal = catchThrowable(() -> rebuildAndCheck(
            sim, oracle, machine -> machine.isMemberOf(cluster) && !machine.id().equals(lost)));
        if (refusal != null) {
          assertThat(refusal)
              .as("seed %s, epoch %s without %s", seed, epoch, lost)
              .isInstanceOf(OfflineStateRebuilder.TooFewReplicasException.class);
        }
      }
    }
    assertThat(epochs).isGreaterThan(SEEDS / 2);
  }

  /**
   * The primary is cut off, and logs three slots that no backup sees. The backups change the view,
   * and complete one write. The rebuild must take the backups' shorter history, which holds that
   * write.
   */
  @Test
  void aLaterViewsHistoryOutranksALongerHistoryOfAnEarlierView() throws IOException {
    ScriptedCluster s = ScriptedCluster.withInterval(protocol, 100).startAllBut();
    s.write(1);
    s.isolate(0);
    s.submit("a b c", 0);
    s.forceViewChange(0, s.allBut(0));
    s.write(1);
    s.sim.replicas().forEach(SimReplica::cutPower);

    rebuildAndCheck(s.sim, s.oracle, machine -> machine.id().index() != 1);
  }

  @Test
  void whatIsDamagedInOneStateIsTakenFromAnother() throws IOException {
    ScriptedCluster s = ScriptedCluster.withInterval(protocol, 4).startAllBut();
    s.write(40);
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.sim.replica(0).damageState();

    rebuildAndCheck(s.sim, s.oracle, machine -> true);
  }

  /**
   * One replica's store holds an entry, but no record of its checkpoint, and so cannot be opened.
   * Only n-f replicas' disks are given, so the rebuild needs that replica's log.
   */
  @Test
  void aStateThatCannotEvenBeOpenedIsLeftOutAndItsLogStillCounts() throws IOException {
    ScriptedCluster s = ScriptedCluster.withInterval(protocol, 4).startAllBut();
    s.write(40);
    s.sim.replicas().forEach(SimReplica::cutPower);
    Writes stray = new Writes();
    stray.put(Bytes.utf8("stray"), Bytes.EMPTY);
    OrderedStore unopenableStore = new MemoryStore(new CrashPoint());
    unopenableStore.write(List.of(stray));
    List<OfflineStateRebuilder.ReplicaData> replicaData = new ArrayList<>(s.sim.replicas().stream()
        .limit(s.cluster().quorum())
        .map(SimReplica::storedData)
        .toList());
    OfflineStateRebuilder.ReplicaData first = replicaData.get(0);
    replicaData.set(
        0,
        new OfflineStateRebuilder.ReplicaData(
            first.cluster(), first.isMemberOf(), unopenableStore, first.disk(), first.log()));

    rebuildAndCheck(s.sim, s.oracle, replicaData);
  }

  @Test
  void copiesOfOneReplicasDiskCountOnce() {
    ScriptedCluster s = new ScriptedCluster(protocol, 1);
    List<OfflineStateRebuilder.ReplicaData> copies =
        Collections.nCopies(s.cluster().size(), s.sim.replica(0).storedData());

    assertThatThrownBy(() -> rebuildAndCheck(s.sim, s.oracle, copies))
        .isInstanceOf(OfflineStateRebuilder.TooFewReplicasException.class);
  }

  /**
   * Rebuilds the state from the machines that the predicate accepts, and has the oracle check that
   * the state holds every final command.
   */
  static void rebuildAndCheck(
      Simulation sim, LinearizabilityOracle oracle, Predicate<SimReplica> hasDisk)
      throws IOException {
    rebuildAndCheck(
        sim,
        oracle,
        sim.replicas().stream().filter(hasDisk).map(SimReplica::storedData).toList());
  }

  private static void rebuildAndCheck(
      Simulation sim,
      LinearizabilityOracle oracle,
      List<OfflineStateRebuilder.ReplicaData> replicaData)
      throws IOException {
    OrderedStore target = new MemoryStore(new CrashPoint());
    Clock clock = sim.scheduler().clock(() -> 0);
    Keyring keyring =
        sim.keys().keyring(OfflineStateRebuilder.latestConfig(replicaData), SimKeys.READER);
    oracle.checkRebuiltState(
        target,
        OfflineStateRebuilder.run(
            replicaData,
            keyring,
            new OfflineStateRebuilder.ReplayOptions(
                oracle.serviceForOfflineRebuild(), Set.of(), CallTimer.NONE, clock),
            target,
            false),
        clock);
  }
}
