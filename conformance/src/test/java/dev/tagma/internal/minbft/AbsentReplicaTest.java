package dev.tagma.internal.minbft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.conformance.Recoveries;
import dev.tagma.internal.epoch.Consent;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.SimReplica;
import java.util.List;
import java.util.function.LongUnaryOperator;
import org.junit.jupiter.api.Test;

/** Epochs pass without replica 2, which is correct, while replica 1 lies about its counter. */
class AbsentReplicaTest {
  private static final ReplicaId ABSENT = new ReplicaId(2);

  private Script s = Recoveries.cluster(ProtocolKind.MINBFT, ExecutionRules.LATEST);

  @Test
  void renewalsAndChangesCostItsCounterNothing() {
    lie(seen -> seen + Script.WINDOW);
    long spent = leaveAfter(2);

    renew(1);
    renew(1);
    Admin admin = new Admin(s);
    admin.reconfigure(admin.plan());

    assertThat(startValue()).isEqualTo(spent);
    finishWithoutTheLiar();
  }

  @Test
  void itMakesUpForAllThatRenewalsAddedUnderVersion1() {
    s = Recoveries.cluster(ProtocolKind.MINBFT, ExecutionRules.VERSION_1);
    lie(seen -> seen + Script.WINDOW);
    long spent = leaveAfter(2);

    renew(1);
    renew(1);
    Admin admin = new Admin(s);
    admin.reconfigure(admin.plan().upgrade());

    assertThat(startValue()).as("what 0.1.0 computes").isEqualTo(spent + 2 * Script.WINDOW);
    finishWithoutTheLiar();
  }

  @Test
  void noSeriesOfChangesLowersItsValueByMoreThanAWindow() {
    lie(seen -> Math.max(0, seen - Script.WINDOW));
    long spent = leaveAfter(20 * Script.WINDOW);

    Admin admin = new Admin(s);
    for (int round = 0; round < 16; round++) {
      admin.reconfigure(admin.plan());
    }
    renew(1);

    assertThat(startValue()).isEqualTo(spent - Script.WINDOW);
    finishWithoutTheLiar();
  }

  @Test
  void itKeepsEnoughOfItsStreamForALowValueAndAllThatMayFollowIt() {
    lie(seen -> Math.max(0, seen - Script.WINDOW));
    s.write(2 * Script.WINDOW);
    s.settle();
    s.wires.drop("c>2", AdminMessage.AskReady.class);
    Admin admin = new Admin(s);
    Decree.Reconfigure decree = admin.prepare(admin.plan());
    for (int round = 0; round < 2; round++) {
      s.write((int) Consent.slots(s.cluster()) / 2);
      s.settle();
      s.sim.replica(2).cutPower();
      s.start(2);
    }

    admin.enact(decree);
    s.settle();

    finishWithoutTheLiar();
  }

  @Test
  void aCorrectReplicasRenewalWaitsWhileOnlyThatReplicaDisputesALowValue() {
    lie(seen -> 0);
    leaveAfter(20 * Script.WINDOW);

    s.sim.replica(0).recover(false);
    s.sim.scheduler().runFor(15_000);
    assertThat(s.cluster().epoch()).isZero();

    s.start(2);
    Recoveries.awaitReport(s, s.sim.replica(0));
    finishWithoutTheLiar();
  }

  private void lie(LongUnaryOperator claim) {
    SimReplica liar = s.sim.replica(1);
    liar.software()
        .falsifyCounters(seen -> List.of(seen.get(0), seen.get(1), claim.applyAsLong(seen.get(2))));
    liar.kill();
    liar.start();
  }

  /** Stops replica 2 after so many writes, and returns the value of its counter. */
  private long leaveAfter(int writes) {
    s.write(writes);
    s.settle();
    s.sim.replica(2).kill();
    return s.sim.replica(2).counterValuesSpent();
  }

  private void renew(int index) {
    s.sim.replica(index).recover(false);
    Recoveries.awaitReport(s, s.sim.replica(index));
  }

  private long startValue() {
    return s.cluster().member(ABSENT).usigStart();
  }

  private void finishWithoutTheLiar() {
    s.sim.writeOff(s.sim.replica(1));
    s.start(2).finish();
  }
}
