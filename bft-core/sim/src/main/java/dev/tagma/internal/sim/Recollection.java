package dev.tagma.internal.sim;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;

/** The last things of one kind that a liar has seen, each once, for it to bring up again. */
public final class Recollection<T> {
  private static final int REMEMBERED = 30;

  private final List<T> seen = new ArrayList<>();

  public void add(T thing) {
    if (!seen.contains(thing)) {
      seen.add(thing);
      seen.subList(0, Math.max(0, seen.size() - REMEMBERED)).clear();
    }
  }

  /** Returns those that pass a test, the oldest first. */
  public List<T> matching(Predicate<T> test) {
    return seen.stream().filter(test).toList();
  }

  /** Returns one of them, or with a probability, and if there is none, something else. */
  public T pickOr(T invented, double probability, Scheduler scheduler) {
    return seen.isEmpty() || scheduler.chance(probability) ? invented : scheduler.pick(seen);
  }
}
