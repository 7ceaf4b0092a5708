package dev.tagma.internal.stage;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;

/** Runs commands of the service in parallel, on behalf of a stage that waits for them. */
public interface Workers {
  /** No parallelism: every job runs on the stage's own thread. */
  Workers NONE = () -> 1;

  /** A task that other jobs may depend on. */
  interface Job {
    /**
     * Runs this job, and returns the jobs that have become ready because this was their last
     * dependency.
     */
    List<Job> run();
  }

  /** Returns how many jobs can run at the same time. */
  int count();

  /**
   * Returns whether recent commands have been slow enough to repay the cost of passing them to
   * workers.
   */
  default boolean areWorthwhile() {
    return count() > 1;
  }

  /** Runs a command on the caller's thread. Its duration may count for {@link #areWorthwhile}. */
  default <T> T runHere(Supplier<T> command) {
    return command.get();
  }

  /**
   * Runs the ready jobs, and all jobs that become ready as a result. If a job throws, this method
   * throws the same exception once no job is running.
   */
  default void runAll(List<Job> ready) {
    Deque<Job> waiting = new ArrayDeque<>(ready);
    while (!waiting.isEmpty()) {
      waiting.addAll(waiting.remove().run());
    }
  }
}
