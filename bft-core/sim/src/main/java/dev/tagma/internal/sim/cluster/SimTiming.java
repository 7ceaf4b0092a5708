package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.replica.time.SteadyClock;
import dev.tagma.internal.sim.engine.Scheduler;
import dev.tagma.internal.sim.engine.SimStage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.time.Clock;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executor;

/**
 * The timing of one simulated machine: the errors of its clock, and the delays, stalls and pauses
 * of its stages.
 */
final class SimTiming {
  private final Scheduler scheduler;
  private final SimTrustedCounter counter;
  /**
   * For each stage that was paused, by name, the simulated time in microseconds at which the pause
   * ends.
   */
  private final Map<String, Long> pausedStages = new HashMap<>();

  private long pausedUntilMicros;
  /** How far the machine's wall clock is ahead of the true time. */
  private long skewMillis;
  /**
   * An error that is added to the times that the replica gives and accepts for batches. Unlike a
   * skew, it bypasses the replica's protection against clock jumps.
   */
  private long forcedErrorMillis;

  private double stallChance;

  SimTiming(Scheduler scheduler, SimTrustedCounter counter) {
    this.scheduler = scheduler;
    this.counter = counter;
  }

  void pause(long millis) {
    pausedUntilMicros = scheduler.micros() + millis * 1000;
  }

  void pauseStage(String name, long millis) {
    pausedStages.put(name, scheduler.micros() + millis * 1000);
  }

  void setSkew(long millis) {
    skewMillis = millis;
  }

  void forceTimeError(long millis) {
    forcedErrorMillis = millis;
  }

  void setStallChance(double chance) {
    stallChance = chance;
  }

  void heal() {
    pausedUntilMicros = 0;
    pausedStages.clear();
    skewMillis = 0;
    forcedErrorMillis = 0;
    stallChance = 0;
  }

  Clock clock() {
    return scheduler.clock(() -> skewMillis);
  }

  BatchClock batchClock(SteadyClock steady, ClusterConfig cluster) {
    return new BatchClock(steady, cluster) {
      @Override
      public synchronized long now() {
        return super.now() + forcedErrorMillis;
      }

      @Override
      public synchronized long latest() {
        return super.latest() + forcedErrorMillis;
      }
    };
  }

  Stage stage(String name, Executor process) {
    return new SimStage(scheduler, () -> taskDelayMicros(name), process);
  }

  /**
   * Returns how long the next task of a stage waits: for a slow trusted counter, or else for the
   * rest of any pause plus a random delay. That delay is below 0.1 ms, or below 100 ms in a stall.
   */
  long taskDelayMicros(String stage) {
    if (stage.equals("usig") && counter.isSlow()) {
      return counter.callMicros(scheduler.micros());
    }
    long until = Math.max(pausedUntilMicros, pausedStages.getOrDefault(stage, 0L));
    return Math.max(0, until - scheduler.micros())
        + scheduler.random().nextInt(scheduler.chance(stallChance) ? 100_000 : 100);
  }
}
