package dev.tagma.internal.stage;

/**
 * One thread's worth of work. Tasks of one source run in order, and sources take turns. An
 * exception in a task stops the replica.
 *
 * <p>Posting never blocks, since stages post to each other in cycles. Queues are bounded at their
 * origins instead: a task for a peer's message holds part of that peer's share of the transport
 * until it is done, and the pipeline's own tasks are limited by the window and by byte budgets.
 */
public interface Stage {
  /** Queues a task on behalf of a source, such as a client or a peer. Thread-safe. */
  void post(Object source, Runnable task);

  /**
   * Queues the rest of a long task before its source's later ones, so that other sources have their
   * turns meanwhile. Only that task may call this.
   */
  void continueWith(Object source, Runnable rest);

  /** Queues one of the pipeline's own tasks. Thread-safe. */
  default void post(Runnable task) {
    post(this, task);
  }

  /**
   * Runs an action once, after the tasks that wait, so that it can finish their work in one go. It
   * replaces an action that has not run yet. Only a task of this stage may call this.
   */
  void whenDrained(Runnable action);

  /**
   * Promises that a task of this stage, once it has posted to another, neither waits nor works for
   * long. What it posts may then be left until it ends.
   */
  default void markBrief() {}
}
