package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.env.OrderingEnvironment;
import dev.tagma.internal.replica.time.SteadyClock;
import dev.tagma.internal.sim.cluster.SimReplica;
import dev.tagma.internal.sim.script.RecoveryScripts;
import dev.tagma.internal.sim.script.ScriptedAdmin;
import dev.tagma.internal.sim.script.ScriptedCluster;
import dev.tagma.internal.sim.workload.CostlyService;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Tests of the agreed time when the clocks of all hosts are a day ahead for a while. Running
 * replicas ignore a short jump of their clocks. An agreed time that has got ahead keeps running
 * until an admin sets it back.
 */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class AgreedTimeTest {
  private static final long DAY_MILLIS = 86_400_000;

  private final ScriptedCluster s;
  /** The agreed time of the command that any replica executed last, in milliseconds since 1970. */
  private long lastAgreedTime;

  AgreedTimeTest(ProtocolKind protocol) {
    s = new ScriptedCluster(
        protocol, 1, 1, CheckpointInterval.DEFAULT, OrderingEnvironment.DEFAULT_TIMEOUT_MILLIS);
    for (SimReplica replica : s.sim.replicas()) {
      replica
          .build()
          .setService(() -> new CostlyService(
              s.oracle.service(true),
              s.sim.scheduler(),
              replica.id(),
              1,
              time -> lastAgreedTime = time));
    }
  }

  @Test
  void runningReplicasDoNotFollowAClockJumpThatSoonEnds() {
    s.startAllBut().write(1);

    setClocks(DAY_MILLIS);
    assertThat(writeAndMeasureTimeGap()).isBetween(-100L, 0L);
    s.sim.scheduler().runFor(60_000);
    assertThat(writeAndMeasureTimeGap()).isBetween(-100L, 0L);
    setClocks(0);

    assertThat(writeAndMeasureTimeGap()).isBetween(-100L, 0L);
    assertThat(s.view(1)).isZero();
  }

  @Test
  void runningReplicasFollowAClockJumpThatLasts() {
    s.startAllBut().write(1);

    setClocks(DAY_MILLIS);
    s.sim.scheduler().runFor(SteadyClock.JUMP_LASTS_MILLIS + 1_000);

    assertThat(writeAndMeasureTimeGap()).isBetween(DAY_MILLIS - 100, DAY_MILLIS);
  }

  @Test
  void anAgreedTimeThatIsAheadRunsOnWithoutDelayingWritesAlsoUnderANewPrimary() {
    putAgreedTimeADayAhead();

    assertThatTimeRuns();
    assertThat(s.view(1)).isZero();
    assertThat(s.status(1).clock().gapWarning()).isPresent();

    s.sim.replica(0).kill();
    s.write(5);
    assertThatTimeRuns();
  }

  /**
   * The agreed time is a day ahead, and replica 2 is down. After two idle minutes replica 1
   * restarts, and its log shows only the time of the last batch. It must not put off the next batch
   * as one from the future, because the write needs its vote.
   */
  @Test
  void aBackupThatRestartsAfterAnIdleTimeDelaysNoWriteThoughAnotherIsDown() {
    putAgreedTimeADayAhead();
    s.sim.replica(2).kill();
    s.write(5);
    s.sim.scheduler().runFor(120_000);

    restart(1);

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(1_000);
    assertThatTimeRuns();
  }

  /**
   * The agreed time is a day ahead, so the hosts' clocks cannot tell it. After two idle minutes the
   * primary restarts. It must learn from its peers that the agreed time has moved on by those two
   * minutes.
   */
  @Test
  void aPrimaryThatRestartsLearnsHowLongTheClusterWasIdle() {
    putAgreedTimeADayAhead();
    s.write(1);
    long before = lastAgreedTime;
    s.sim.scheduler().runFor(120_000);

    restart(0);

    s.write(1);
    assertThat(lastAgreedTime - before).isBetween(120_000L, 123_000L);
  }

  @Test
  void anAdminSetsTheAgreedTimeBackAndThatOutlivesAPowerCut() {
    putAgreedTimeADayAhead();
    ScriptedAdmin admin = new ScriptedAdmin(s);

    admin.submitAndAwaitEpoch(setTimeCommand(admin, s));
    s.runBriefly();

    assertThat(writeAndMeasureTimeGap()).isBetween(-100L, 0L);
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut();
    assertThat(writeAndMeasureTimeGap()).isBetween(-100L, 0L);
    assertThat(s.status(1).clock().gapWarning()).isEmpty();
    s.finish();
  }

  @Test
  void anAdminCannotSetTheAgreedTimeUnderExecutionVersion1() {
    ScriptedCluster old =
        RecoveryScripts.startCluster(s.cluster().protocol(), ExecutionRules.VERSION_1);
    ScriptedAdmin admin = new ScriptedAdmin(old);

    assertThat(admin.submitAndAwaitOutcome(setTimeCommand(admin, old)))
        .isInstanceOfSatisfying(
            CallOutcome.Threw.class,
            threw -> assertThat(threw.message()).isEqualTo("unknown decree 3"));
  }

  /**
   * Leaves the agreed time a day ahead of all clocks. The replicas start with clocks that are a day
   * ahead, and execute a write. They then restart with right clocks, the primary a minute before
   * the backups.
   */
  private void putAgreedTimeADayAhead() {
    setClocks(DAY_MILLIS);
    s.startAllBut().write(1);
    s.runBriefly();
    s.sim.replicas().forEach(SimReplica::kill);
    setClocks(0);
    s.start(0).sim.scheduler().runFor(6 * Host.SKEW_MILLIS);
    s.startAllBut().sim.scheduler().runFor(1_000);
  }

  private void restart(int index) {
    s.sim.replica(index).kill();
    s.start(index).sim.scheduler().runFor(2_000);
  }

  /**
   * Asserts that the agreed time advances by about 30 s in 30 idle seconds, and that the write
   * after them is not delayed.
   */
  private void assertThatTimeRuns() {
    s.write(1);
    long before = lastAgreedTime;
    s.sim.scheduler().runFor(30_000);
    assertThat(s.millisOf(() -> s.write(1))).isLessThan(200);
    assertThat(lastAgreedTime - before).isBetween(29_600L, 30_200L);
  }

  /**
   * Returns an admin command that changes nothing but the agreed time, which it sets to the true
   * time.
   */
  private static AdminCommand.Reconfigure setTimeCommand(
      ScriptedAdmin admin, ScriptedCluster script) {
    AdminCommand.Reconfigure plain = admin.prepare(admin.plan());
    return new AdminCommand.Reconfigure(
        plain.change(), plain.lastSlot(), OptionalLong.of(script.now()));
  }

  private void setClocks(long aheadMillis) {
    s.sim.replicas().forEach(replica -> replica.setSkew(aheadMillis));
  }

  /**
   * Completes a write, and returns by how many milliseconds its agreed time is ahead of the true
   * time.
   */
  private long writeAndMeasureTimeGap() {
    s.write(1);
    return lastAgreedTime - s.now();
  }
}
