package dev.tagma.internal.stage;

import dev.tagma.internal.collect.FairQueue;
import org.jspecify.annotations.Nullable;

/**
 * The task queue of one stage, which gives out tasks in the order that {@link Stage} specifies. Not
 * thread-safe.
 */
public final class WorkQueue {
  /**
   * The most tasks that run while an action of {@link #whenDrained} waits. Without this limit, a
   * queue that never empties would delay the action for ever.
   */
  private static final int TASKS_PER_DRAIN = 256;

  private final FairQueue<Object, Runnable> tasks = new FairQueue<>();
  private @Nullable Runnable drainedAction;
  private int tasksWhileActionWaits;
  private int size;

  public void post(Object source, Runnable task) {
    tasks.add(source, task);
    size++;
  }

  public void continueWith(Object source, Runnable rest) {
    tasks.addFirst(source, rest);
    size++;
  }

  public void whenDrained(Runnable action) {
    drainedAction = action;
  }

  /** Returns how many tasks are queued. */
  public int size() {
    return size;
  }

  public boolean isEmpty() {
    return drainedAction == null && tasks.isEmpty();
  }

  /** Removes and returns the task or action that is to run next, or null if there is none. */
  public @Nullable Runnable next() {
    Runnable action = drainedAction;
    if (action != null && (tasks.isEmpty() || ++tasksWhileActionWaits > TASKS_PER_DRAIN)) {
      drainedAction = null;
      tasksWhileActionWaits = 0;
      return action;
    }
    size = Math.max(0, size - 1);
    return tasks.poll();
  }
}
