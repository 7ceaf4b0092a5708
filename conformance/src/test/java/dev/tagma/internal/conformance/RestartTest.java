package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.cluster.Simulation;
import dev.tagma.internal.sim.keys.SimKeys;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests in which correct replicas crash, lose power or fall behind, and come back. No completed
 * write may be lost, and each replica must either catch up or refuse to start.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class RestartTest {
  private final ProtocolKind protocol;

  private final ScriptedCluster script;
  private final Simulation sim;

  RestartTest(ProtocolKind protocol) {
    this.protocol = protocol;
    script = new ScriptedCluster(protocol, 1).startAllBut();
    sim = script.sim;
  }

  /**
   * For each of the first 80 steps of logging, certifying and storing, a new cluster has the power
   * cut at that step of one replica. The cut hits that replica alone, or all that are running. All
   * 16 writes must still be executed exactly once.
   */
  @ParameterizedTest(name = "replica {0} fails, and with it all: {1}")
  @CsvSource({"0, false", "1, false", "0, true", "1, true"})
  @Tag("long")
  void aPowerCutAtAnyStepOfLoggingCertifyingOrStoringLeavesNoGapAndLosesNothing(
      int victim, boolean all) {
    for (int step = 0; step < 80; step++) {
      // With replica 2 down, every other replica is needed. So a gap in the messages of a restarted
      // replica would stop the service for good.
      ScriptedCluster oneDown = new ScriptedCluster(
              protocol, 1, step, new CheckpointInterval(2, CheckpointInterval.MAX_BYTES))
          .startAllBut(2);
      List<SimReplica> failing = all
          ? oneDown.sim.replicas().stream().filter(SimReplica::isUp).toList()
          : List.of(oneDown.sim.replica(victim));
      AtomicBoolean powerWasCut = new AtomicBoolean();
      oneDown.sim.replica(victim).failAfter(step, () -> {
        powerWasCut.set(true);
        failing.forEach(SimReplica::cutPower);
        oneDown.sim.scheduler().after(1_000, () -> failing.forEach(SimReplica::start));
      });

      oneDown.write(16);

      assertThat(powerWasCut).isTrue();
      assertThat(oneDown.oracle.commandsExecuted()).isEqualTo(16);
    }
  }

  /**
   * Replica 1 misses two writes, and starts just as the primary is killed, so it has to lead the
   * next view. For each of the first 40 steps of logging, certifying and storing from then on, a
   * new cluster has the power cut at that step of one backup. The cut hits that backup alone, or
   * all backups.
   */
  @ParameterizedTest(name = "replica {0} fails, and with it all: {1}")
  @CsvSource({"1, false", "2, false", "1, true", "2, true"})
  @Tag("long")
  void aPowerCutAtAnyStepOfAViewChangeLosesNothing(int victim, boolean all) {
    for (int step = 0; step < 40; step++) {
      ScriptedCluster s = new ScriptedCluster(
              protocol, 1, step, new CheckpointInterval(2, CheckpointInterval.MAX_BYTES), 300)
          .startAllBut(1);
      s.write(2);
      s.sim.replica(0).kill();
      List<SimReplica> failing =
          all ? s.sim.replicas().stream().skip(1).toList() : List.of(s.sim.replica(victim));
      AtomicBoolean powerWasCut = new AtomicBoolean();
      s.start(1).sim.replica(victim).failAfter(step, () -> {
        powerWasCut.set(true);
        failing.forEach(SimReplica::cutPower);
        s.sim.scheduler().after(1_000, () -> failing.forEach(SimReplica::start));
      });

      s.write(6);

      assertThat(powerWasCut).isTrue();
      assertThat(s.oracle.commandsExecuted()).isEqualTo(8);
    }
  }

  @Test
  void aReplicaThatMissedSeveralCheckpointsCatchesUpAndServesWhileAnotherIsDown() {
    sim.replica(2).kill();
    script.write(3 * ScriptedCluster.WINDOW);

    sim.replica(1).kill();
    sim.replica(2).start();

    script.write(3 * ScriptedCluster.WINDOW);
    sim.awaitAgreement();
  }

  @Test
  void aSlowLaggingReplicaAsksForEachBatchAboutOnce() {
    ScriptedCluster longInterval = new ScriptedCluster(
            protocol, 1, 1, new CheckpointInterval(128, CheckpointInterval.MAX_BYTES))
        .startAllBut(2);
    longInterval.write(256);
    longInterval.sim.replica(2).setStallChance(0.03);

    longInterval.start(2).sim.awaitAgreement();

    assertThat(longInterval.network.sent("2>*", PeerMessage.WantBatches.class).stream()
            .mapToInt(want -> want.digests().size())
            .sum())
        .isBetween(256, 400);
  }

  @Test
  void anIdleClusterLetsALaggingReplicaCatchUpAndThenNeitherCertifiesNorLogs() {
    script.isolate(2);
    script.write(2 * ScriptedCluster.WINDOW + 1);

    sim.heal();
    sim.awaitAgreement();
    script.runBriefly();
    List<Long> spent =
        sim.replicas().stream().map(SimReplica::counterValuesSpent).toList();
    List<Long> logs =
        sim.replicas().stream().map(replica -> replica.disk().bytes()).toList();
    sim.scheduler().runFor(30_000);

    assertThat(sim.replicas()).extracting(SimReplica::counterValuesSpent).isEqualTo(spent);
    assertThat(sim.replicas()).extracting(replica -> replica.disk().bytes()).isEqualTo(logs);
  }

  @Test
  @Tag("long")
  void theLogStopsGrowingAlsoWithAReplicaDown() {
    script.write(ScriptedCluster.WINDOW);
    sim.replica(2).kill();
    script.write(10 * ScriptedCluster.WINDOW);
    long early = sim.replica(1).disk().bytes();

    script.write(50 * ScriptedCluster.WINDOW);

    assertThat(sim.replica(0).disk().bytes()).isLessThan(early * 3 / 2);
    assertThat(sim.replica(1).disk().bytes()).isLessThan(early * 3 / 2);
  }

  /**
   * Each iteration completes a write, and then either cuts the power of all replicas or starts a
   * view change. A new client reads 0 to 19 ms later, while replicas may still be replaying their
   * logs or installing the view's base. Such a replica must refuse the one-round read. The oracle
   * fails the test if a read misses the write.
   */
  @Test
  void afterAPowerCutOfAllOrAViewChangeNoReadMissesAWriteThatHadCompleted() {
    for (int millis = 0; millis < 200; millis += 10) {
      script.write(1);
      if (millis % 20 == 0) {
        sim.replicas().forEach(SimReplica::cutPower);
        sim.replicas().forEach(replica -> replica.setStallChance(0.05));
        script.startAllBut();
      } else {
        script.complain(sim.highestView(), 1);
      }
      sim.scheduler().runFor(millis / 10);
      script.complete(script.oracle.read(sim.newClient(SimKeys.READER, 600_000), false));
      sim.replicas().forEach(SimReplica::heal);
      script.runBriefly();
    }
    assertThat(script.network.sent("*>c", ToClient.ReadAnswers.class))
        .as("some were answered, and some refused")
        .extracting(answers -> answers.results().bytes().isEmpty())
        .contains(true, false);
  }

  /**
   * A start replays the log, and the replica may then act on every record in it. One bit of that
   * log is flipped, and the power is cut again. The next start must stop at the damage, or keep the
   * whole log. It must never cut the damaged record off as a torn tail.
   */
  @Test
  void damageToWhatAStartHasReplayedIsNoticedAlsoAfterAPowerCut() {
    Set<String> noticedIn = new HashSet<>();
    for (int seed = 0; seed < 100; seed++) {
      ScriptedCluster oneDown =
          new ScriptedCluster(protocol, 1, seed, CheckpointInterval.DEFAULT).startAllBut(2);
      oneDown.write(1);
      SimReplica replica = oneDown.sim.replica(0);
      replica.cutPower();
      replica.start();
      long whole = replica.disk().bytes();
      String damaged = replica.disk().flipSyncedBit();
      replica.cutPower();

      try {
        replica.start();
        assertThat(damaged).as("the only file whose damage is harmless").isEqualTo("synced");
        assertThat(replica.disk().bytes()).as("no record was cut").isEqualTo(whole);
      } catch (FatalException fatal) {
        noticedIn.add(damaged);
      }
    }
    assertThat(noticedIn).containsExactlyInAnyOrder("manifest", "0000000000000000000.log");
  }

  @Test
  void aReplicaWhoseLogWasWipedDoesNotStart() {
    script.write(3);
    SimReplica replica = sim.replica(2);
    replica.kill();
    replica.disk().list().forEach(replica.disk()::delete);

    assertThatThrownBy(replica::start)
        .isInstanceOf(FatalException.class)
        .hasMessageContaining("must not vote again");
  }

  /**
   * Replica 2 restarts with a different service, so its state root differs from that of the stable
   * checkpoint.
   */
  @Test
  void aReplicaWhoseStateDiffersSaysSoAndFetchesTheAgreedOne() {
    sim.replica(2).kill();
    sim.replica(2).build().setService(() -> new Service() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        return Bytes.utf8("something else");
      }

      @Override
      public Bytes query(Bytes query, State state) {
        return Bytes.EMPTY;
      }
    });
    sim.replica(2).start();

    script.write(ScriptedCluster.WINDOW - 1);
    sim.awaitAgreement();

    assertThat(script.status(2).differedAt()).isPositive();
    assertThat(script.status(1).differedAt()).isZero();
  }
}
