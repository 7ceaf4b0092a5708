package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.replica.BatchClock;
import dev.tagma.internal.replica.SteadyClock;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.util.Clock;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.Executor;

/** How a machine's clock and its threads keep time. */
final class Pace {
  private final Scheduler scheduler;
  private final WatchedCounter counter;
  private final Map<String, Long> pausedStages = new HashMap<>();
  private long pausedUntilMicros;
  private long skewMillis;
  private long forcedErrorMillis;
  private double stallChance;

  Pace(Scheduler scheduler, WatchedCounter counter) {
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

  BatchClock batchClock(SteadyClock steady, Cluster cluster) {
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
    return new SimStage(scheduler, () -> taskMicros(name), process);
  }

  long taskMicros(String stage) {
    if (stage.equals("usig") && counter.isSlow()) {
      return counter.callMicros(scheduler.micros());
    }
    long until = Math.max(pausedUntilMicros, pausedStages.getOrDefault(stage, 0L));
    return Math.max(0, until - scheduler.micros())
        + scheduler.random().nextInt(scheduler.chance(stallChance) ? 100_000 : 100);
  }
}
