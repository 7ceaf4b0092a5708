package dev.tagma.internal.stage;

/**
 * A part of a replica with one queue of tasks, which one thread at a time runs. The tasks of one
 * source run in order, and sources take turns. An exception in a task stops the replica.
 *
 * <p>Posting never blocks, since stages post to each other in cycles and could deadlock. Queues are
 * bounded where their tasks arise instead. A peer's message holds part of that peer's byte budget
 * until its {@code MemoryPermit} is released. The replica's internal tasks are limited by the
 * window and by byte budgets.
 */
public interface Stage {
  /** Queues a task on behalf of a source, such as a client or a peer. Thread-safe. */
  void post(Object source, Runnable task);

  /**
   * Queues the rest of a long task ahead of its source's later tasks, so that other sources have
   * their turns meanwhile. Only the task that is being continued may call this.
   */
  void continueWith(Object source, Runnable rest);

  /** Queues one of the replica's internal tasks, which all count as one source. Thread-safe. */
  default void post(Runnable task) {
    post(this, task);
  }

  /**
   * Runs an action once, when this stage's queue is next empty, so that the action can finish the
   * work of many tasks in one go, as one disk sync does for many writes. So that a busy stage
   * cannot delay it for ever, it also runs after at most 256 further tasks, even if more are
   * queued. It replaces any earlier action that has not run yet, without restarting that count.
   * Only a task of this stage may call this.
   */
  void whenDrained(Runnable action);

  /**
   * Declares that once a task of this stage has posted to another stage, it neither blocks nor runs
   * for long. The posted task may then be left waiting until the posting task ends, which can save
   * waking a thread. The task may still call the service through a {@link CallTimer} or
   * {@link Workers}, which first start the posted task.
   */
  default void markBrief() {}
}
