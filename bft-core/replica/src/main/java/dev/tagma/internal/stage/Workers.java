package dev.tagma.internal.stage;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Supplier;

/** Runs commands at the same time, for a stage that waits meanwhile. */
public interface Workers {
  /** The stage's own thread, and no other. */
  Workers NONE = () -> 1;

  /** A task that others may wait for. */
  interface Job {
    /** Runs, and returns the jobs that now wait for no other. */
    List<Job> run();
  }

  int count();

  /** Returns whether commands have lately been slow enough to repay handing them over. */
  default boolean areWorthwhile() {
    return count() > 1;
  }

  /** Runs a command on the caller's thread. Its duration may count for {@link #areWorthwhile}. */
  default <T> T runHere(Supplier<T> command) {
    return command.get();
  }

  /** Runs jobs and all that they return. It throws what any of them threw, once none is running. */
  default void runAll(List<Job> ready) {
    Deque<Job> waiting = new ArrayDeque<>(ready);
    while (!waiting.isEmpty()) {
      waiting.addAll(waiting.remove().run());
    }
  }
}
