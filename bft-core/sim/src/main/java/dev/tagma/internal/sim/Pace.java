package dev.tagma.internal.sim;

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

  void setStallChance(double chance) {
    stallChance = chance;
  }

  void heal() {
    pausedUntilMicros = 0;
    pausedStages.clear();
    skewMillis = 0;
    stallChance = 0;
  }

  Clock clock() {
    return scheduler.clock(() -> skewMillis);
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
