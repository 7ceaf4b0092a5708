package dev.tagma.internal.sim;

import dev.tagma.internal.sim.engine.Scheduler;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/**
 * The last 30 distinct values of one kind that a Byzantine replica has seen, which it reuses in
 * forged messages.
 */
public final class RecentlySeen<T> {
  private static final int CAPACITY = 30;

  private final List<T> seen = new ArrayList<>();

  public void add(T value) {
    if (!seen.contains(value)) {
      seen.add(value);
      seen.subList(0, Math.max(0, seen.size() - CAPACITY)).clear();
    }
  }

  /** Returns the values that pass a test, oldest first. */
  public List<T> matching(Predicate<T> test) {
    return seen.stream().filter(test).toList();
  }

  /**
   * Returns {@code invented} with the given probability, or if no value has been seen. Otherwise it
   * returns a random one of the values seen.
   */
  public T pickOr(T invented, double probability, Scheduler scheduler) {
    return seen.isEmpty() || scheduler.chance(probability) ? invented : scheduler.pick(seen);
  }
}
