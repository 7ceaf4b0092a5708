package dev.tagma.internal.sim.engine;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.WorkQueue;
import java.util.concurrent.Executor;
import java.util.function.LongSupplier;

/**
 * A stage that runs each task as a scheduler event after a random delay, so that the stages of a
 * replica can interleave in any order.
 */
public final class SimStage implements Stage {
  private static final int MAX_QUEUED = 50_000;

  private final Scheduler scheduler;
  private final LongSupplier delayMicros;
  private final Executor process;
  private final WorkQueue work = new WorkQueue();
  private int queued;
  /** Whether a task of this stage is scheduled or still running. */
  private boolean scheduled;

  /**
   * Makes a stage.
   *
   * @param delayMicros gives the delay before each task
   * @param process runs the tasks, and drops them once the simulated process has died
   */
  public SimStage(Scheduler scheduler, LongSupplier delayMicros, Executor process) {
    this.scheduler = scheduler;
    this.delayMicros = delayMicros;
    this.process = process;
  }

  @Override
  public void post(Object source, Runnable task) {
    if (scheduler.spentMicros() > 0) {
      scheduler.after(scheduler.spentMicros(), () -> post(source, task));
      return;
    }
    ViolationError.check(
        ++queued <= MAX_QUEUED,
        ViolationError.Property.BOUND,
        () -> "a stage has " + queued + " tasks waiting");
    work.post(source, () -> {
      queued--;
      task.run();
    });
    if (!scheduled) {
      scheduleNext();
    }
  }

  @Override
  public void continueWith(Object source, Runnable rest) {
    work.continueWith(source, rest);
  }

  @Override
  public void whenDrained(Runnable action) {
    work.whenDrained(action);
  }

  private void scheduleNext() {
    scheduled = true;
    scheduler.after(
        delayMicros.getAsLong(),
        () -> process.execute(() -> {
          requireNonNull(work.next()).run();
          if (scheduler.spentMicros() > 0) {
            scheduler.after(scheduler.spentMicros(), this::onTaskEnded);
          } else {
            onTaskEnded();
          }
        }));
  }

  private void onTaskEnded() {
    scheduled = false;
    if (!work.isEmpty()) {
      scheduleNext();
    }
  }
}
