package dev.tagma.internal.cli;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.stream.Collectors;

/**
 * A checker of whether clients' increments and reads of one key, which starts at 0, are
 * linearizable. The value that a call returns fixes its place in the only possible order, so the
 * check needs no search. Thread-safe.
 */
final class LinearizabilityChecker {
  /**
   * One increment or read, with the times at which it started and ended, and the value that it
   * returned. An increment whose outcome is unknown has no value, and may take effect at any time
   * after its start, or never.
   */
  record Call(boolean isIncrement, long start, long end, OptionalLong value) {
    /**
     * Returns the call's sort key in the linear order: 2v for an increment that returned v, and 2v
     * + 1 for a read that returned v. For example, the increment to 3 has rank 6, the reads of 3
     * have rank 7, and the increment to 4 has rank 8.
     */
    long rank() {
      return 2 * value.orElseThrow() + (isIncrement ? 0 : 1);
    }
  }

  private final List<Call> calls = new ArrayList<>();

  synchronized void add(Call call) {
    calls.add(call);
  }

  synchronized int callCount() {
    return calls.size();
  }

  synchronized long incrementCount() {
    return calls.stream().filter(Call::isIncrement).count();
  }

  /** Returns why the calls are not linearizable, or nothing if they are linearizable. */
  synchronized Optional<String> violation() {
    List<Call> known = calls.stream()
        .filter(call -> call.value().isPresent())
        .sorted(Comparator.comparingLong(Call::rank))
        .toList();
    Deque<Long> unknownIncrementStarts = calls.stream()
        .filter(call -> call.value().isEmpty())
        .map(Call::start)
        .sorted()
        .collect(Collectors.toCollection(ArrayDeque::new));
    long currentValue = 0;
    // Each call is taken to have its effect as early as possible: at its own start, or at the
    // latest effect among the calls that must precede it. A call that ended before that time is a
    // violation. Reads of one value may come in any order, so a read need only follow the last
    // increment.
    long latestEffect = Long.MIN_VALUE;
    long lastIncrementEffect = Long.MIN_VALUE;
    for (Call call : known) {
      long valueBefore = call.value().orElseThrow() - (call.isIncrement() ? 1 : 0);
      if (currentValue > valueBefore) {
        return Optional.of(call + " repeats a value");
      }
      // An increment with an unknown outcome must explain each skipped value. The one that started
      // earliest is used first.
      for (; currentValue < valueBefore; currentValue++) {
        if (unknownIncrementStarts.isEmpty()) {
          return Optional.of(call + " saw an increment that nobody made");
        }
        latestEffect = Math.max(latestEffect, unknownIncrementStarts.remove());
        lastIncrementEffect = latestEffect;
      }
      if (call.end() < (call.isIncrement() ? latestEffect : lastIncrementEffect)) {
        return Optional.of(call + " ended before something that precedes it began");
      }
      latestEffect = Math.max(latestEffect, call.start());
      if (call.isIncrement()) {
        currentValue++;
        lastIncrementEffect = latestEffect;
      }
    }
    return Optional.empty();
  }
}
