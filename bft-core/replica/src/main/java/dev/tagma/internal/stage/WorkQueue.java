package dev.tagma.internal.stage;

import dev.tagma.internal.util.FairQueue;
import org.jspecify.annotations.Nullable;

/** What a stage has to do, in the order that {@link Stage} promises. Not thread-safe. */
public final class WorkQueue {
  /** A queue that never empties must not put off the drained action for ever. */
  private static final int TASKS_PER_DRAIN = 256;

  private final FairQueue<Object, Runnable> tasks = new FairQueue<>();
  private @Nullable Runnable drained;
  private int sinceDrained;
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
    drained = action;
  }

  /** Returns how many tasks wait. */
  public int size() {
    return size;
  }

  public boolean isEmpty() {
    return drained == null && tasks.isEmpty();
  }

  /** Removes and returns what is to run next, if anything. */
  public @Nullable Runnable next() {
    Runnable action = drained;
    if (action != null && (tasks.isEmpty() || ++sinceDrained > TASKS_PER_DRAIN)) {
      drained = null;
      sinceDrained = 0;
      return action;
    }
    size = Math.max(0, size - 1);
    return tasks.poll();
  }
}
