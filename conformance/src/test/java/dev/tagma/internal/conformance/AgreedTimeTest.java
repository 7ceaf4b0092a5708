package dev.tagma.internal.conformance;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.protocol.Host;
import dev.tagma.internal.replica.Environment;
import dev.tagma.internal.replica.SteadyClock;
import dev.tagma.internal.script.Admin;
import dev.tagma.internal.script.Script;
import dev.tagma.internal.sim.CostlyService;
import dev.tagma.internal.sim.SimReplica;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What becomes of the agreed time when all hosts' clocks are wrong for a while. */
@ParameterizedClass(name = "{0}")
@EnumSource(ProtocolKind.class)
class AgreedTimeTest {
  private static final long DAY = 86_400_000;

  private final Script s;
  private long lastTime;

  AgreedTimeTest(ProtocolKind protocol) {
    s = new Script(protocol, 1, 1, Cadence.DEFAULT, Environment.DEFAULT_TIMEOUT_MILLIS);
    for (SimReplica replica : s.sim.replicas()) {
      replica
          .software()
          .setService(() -> new CostlyService(
              s.oracle.service(true), s.sim.scheduler(), replica.id(), 1, time -> lastTime = time));
    }
  }

  @Test
  void runningReplicasDoNotFollowAJumpThatSoonEnds() {
    s.startAllBut().write(1);

    setClocks(DAY);
    assertThat(gapOfAWrite()).isBetween(-100L, 0L);
    s.sim.scheduler().runFor(60_000);
    assertThat(gapOfAWrite()).isBetween(-100L, 0L);
    setClocks(0);

    assertThat(gapOfAWrite()).isBetween(-100L, 0L);
    assertThat(s.view(1)).isZero();
  }

  @Test
  void theyFollowOneThatLasts() {
    s.startAllBut().write(1);

    setClocks(DAY);
    s.sim.scheduler().runFor(SteadyClock.JUMP_LASTS_MILLIS + 1_000);

    assertThat(gapOfAWrite()).isBetween(DAY - 100, DAY);
  }

  @Test
  void aTimeThatIsAheadRunsOnWithoutDelayingWritesAlsoUnderANewPrimary() {
    openAGap();

    assertThatTimeRuns();
    assertThat(s.view(1)).isZero();
    assertThat(s.status(1).clock().gap()).isPresent();

    s.sim.replica(0).kill();
    s.write(5);
    assertThatTimeRuns();
  }

  @Test
  void aBackupThatRestartsAfterAnIdleTimeDelaysNoWriteThoughAnotherIsDown() {
    openAGap();
    s.sim.replica(2).kill();
    s.write(5);
    s.sim.scheduler().runFor(120_000);

    restart(1);

    assertThat(s.millisOf(() -> s.write(1))).isLessThan(1_000);
    assertThatTimeRuns();
  }

  @Test
  void aPrimaryThatRestartsLearnsHowLongTheClusterWasIdle() {
    openAGap();
    s.write(1);
    long before = lastTime;
    s.sim.scheduler().runFor(120_000);

    restart(0);

    s.write(1);
    assertThat(lastTime - before).isBetween(120_000L, 123_000L);
  }

  @Test
  void anAdminSetsItBackForGood() {
    openAGap();
    Admin admin = new Admin(s);

    admin.enact(settingTheTime(admin, s));
    s.settle();

    assertThat(gapOfAWrite()).isBetween(-100L, 0L);
    s.sim.replicas().forEach(SimReplica::cutPower);
    s.startAllBut();
    assertThat(gapOfAWrite()).isBetween(-100L, 0L);
    assertThat(s.status(1).clock().gap()).isEmpty();
    s.finish();
  }

  @Test
  void butNotUnderExecutionVersion1() {
    Script old = Recoveries.cluster(s.cluster().protocol(), ExecutionRules.VERSION_1);
    Admin admin = new Admin(old);

    assertThat(admin.order(settingTheTime(admin, old)))
        .isInstanceOfSatisfying(
            Outcome.Threw.class, threw -> assertThat(threw.message()).contains("admin upgrade"));
  }

  /** The replicas start with wrong clocks, and then again with right ones, the primary first. */
  private void openAGap() {
    setClocks(DAY);
    s.startAllBut().write(1);
    s.settle();
    s.sim.replicas().forEach(SimReplica::kill);
    setClocks(0);
    s.start(0).sim.scheduler().runFor(6 * Host.SKEW_MILLIS);
    s.startAllBut().sim.scheduler().runFor(1_000);
  }

  private void restart(int index) {
    s.sim.replica(index).kill();
    s.start(index).sim.scheduler().runFor(2_000);
  }

  private void assertThatTimeRuns() {
    s.write(1);
    long before = lastTime;
    s.sim.scheduler().runFor(30_000);
    assertThat(s.millisOf(() -> s.write(1))).isLessThan(200);
    assertThat(lastTime - before).isBetween(29_600L, 30_200L);
  }

  private static Decree.Reconfigure settingTheTime(Admin admin, Script script) {
    Decree.Reconfigure plain = admin.prepare(admin.plan());
    return new Decree.Reconfigure(plain.change(), plain.lastSlot(), OptionalLong.of(script.now()));
  }

  private void setClocks(long aheadMillis) {
    s.sim.replicas().forEach(replica -> replica.setSkew(aheadMillis));
  }

  private long gapOfAWrite() {
    s.write(1);
    return lastTime - s.now();
  }
}
