package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.RenewalVote;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.script.RecoveryScripts;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import java.util.List;
import java.util.function.LongUnaryOperator;
import org.junit.jupiter.api.Test;

/**
 * Tests the start value of a correct replica that misses changes of epoch. Replica 2 is absent, and
 * replica 1 is Byzantine and reports false values for replica 2's counter.
 */
class AbsentReplicaStartValueTest {
  private static final ReplicaId ABSENT = new ReplicaId(2);

  private ScriptedCluster s =
      RecoveryScripts.startCluster(ProtocolKind.MINBFT, ExecutionRules.LATEST);

  @Test
  void keyRenewalsAndConfigChangesDoNotRaiseTheStartValue() {
    misreportAbsentCounter(seen -> seen + ScriptedCluster.WINDOW);
    long spent = stopAbsentReplicaAfter(2);

    renewKeys(1);
    renewKeys(1);
    ScriptedAdmin admin = new ScriptedAdmin(s);
    admin.reconfigure(admin.plan());

    assertThat(startValue()).isEqualTo(spent);
    finishWithoutTheByzantineReplica();
  }

  @Test
  void theCounterCatchesUpWithAStartValueThatKeyRenewalsRaisedUnderVersion1() {
    s = RecoveryScripts.startCluster(ProtocolKind.MINBFT, ExecutionRules.VERSION_1);
    misreportAbsentCounter(seen -> seen + ScriptedCluster.WINDOW);
    long spent = stopAbsentReplicaAfter(2);

    renewKeys(1);
    renewKeys(1);
    ScriptedAdmin admin = new ScriptedAdmin(s);
    admin.reconfigure(admin.plan().upgrade());

    assertThat(startValue())
        .as("what 0.1.0 computes")
        .isEqualTo(spent + 2 * ScriptedCluster.WINDOW);
    finishWithoutTheByzantineReplica();
  }

  @Test
  void noSeriesOfConfigChangesLowersTheStartValueByMoreThanAWindow() {
    misreportAbsentCounter(seen -> Math.max(0, seen - ScriptedCluster.WINDOW));
    long spent = stopAbsentReplicaAfter(20 * ScriptedCluster.WINDOW);

    ScriptedAdmin admin = new ScriptedAdmin(s);
    for (int round = 0; round < 16; round++) {
      admin.reconfigure(admin.plan());
    }
    renewKeys(1);

    assertThat(startValue()).isEqualTo(spent - ScriptedCluster.WINDOW);
    finishWithoutTheByzantineReplica();
  }

  @Test
  void theReserveOfPlaceholdersCoversALoweredStartValueAndAllLaterSlots() {
    misreportAbsentCounter(seen -> Math.max(0, seen - ScriptedCluster.WINDOW));
    s.write(2 * ScriptedCluster.WINDOW);
    s.runBriefly();
    s.network.drop("c>2", AdminMessage.AskReady.class);
    ScriptedAdmin admin = new ScriptedAdmin(s);
    AdminCommand.Reconfigure command = admin.prepare(admin.plan());
    for (int round = 0; round < 2; round++) {
      s.write((int) RenewalVote.lifetimeSlots(s.cluster()) / 2);
      s.runBriefly();
      s.sim.replica(2).cutPower();
      s.start(2);
    }

    admin.submitAndAwaitEpoch(command);
    s.runBriefly();

    finishWithoutTheByzantineReplica();
  }

  @Test
  void aCorrectReplicasKeyRenewalWaitsWhileOnlyThatReplicaDisputesALowStartValue() {
    misreportAbsentCounter(seen -> 0);
    stopAbsentReplicaAfter(20 * ScriptedCluster.WINDOW);

    s.sim.replica(0).recover(false);
    s.sim.scheduler().runFor(15_000);
    assertThat(s.cluster().epoch()).isZero();

    s.start(2);
    RecoveryScripts.awaitReport(s, s.sim.replica(0));
    finishWithoutTheByzantineReplica();
  }

  /**
   * Makes replica 1 misreport replica 2's counter, by applying a function to the value that it has
   * really seen.
   */
  private void misreportAbsentCounter(LongUnaryOperator distortion) {
    SimReplica byzantine = s.sim.replica(1);
    byzantine
        .build()
        .falsifyCounters(
            seen -> List.of(seen.get(0), seen.get(1), distortion.applyAsLong(seen.get(2))));
    byzantine.kill();
    byzantine.start();
  }

  /** Stops replica 2 after the given number of writes, and returns the value of its counter. */
  private long stopAbsentReplicaAfter(int writes) {
    s.write(writes);
    s.runBriefly();
    s.sim.replica(2).kill();
    return s.sim.replica(2).counterValuesSpent();
  }

  private void renewKeys(int index) {
    s.sim.replica(index).recover(false);
    RecoveryScripts.awaitReport(s, s.sim.replica(index));
  }

  private long startValue() {
    return s.cluster().member(ABSENT).usigStart();
  }

  /**
   * Removes replica 1 and starts replica 2, so that a further write can complete only with replica
   * 2's vote.
   */
  private void finishWithoutTheByzantineReplica() {
    s.sim.stopAsFaulty(s.sim.replica(1));
    s.start(2).finish();
  }
}
