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
 * Clients' increments and reads of one counter, as they saw them, and whether some order explains
 * them all. Since each result names its place in that order, the check needs no search.
 */
final class CounterHistory {
  /**
   * A call. An increment whose outcome is unknown has no value, and may take effect at any later
   * time or never.
   */
  record Call(boolean increments, long start, long end, OptionalLong value) {
    /** Returns its place: each increment comes just before the reads that see its value. */
    long place() {
      return 2 * value.orElseThrow() + (increments ? 0 : 1);
    }
  }

  private final List<Call> calls = new ArrayList<>();

  synchronized void add(Call call) {
    calls.add(call);
  }

  synchronized int size() {
    return calls.size();
  }

  synchronized long increments() {
    return calls.stream().filter(Call::increments).count();
  }

  /** Returns why the history is not linearizable, if it is not. */
  synchronized Optional<String> violation() {
    List<Call> known = calls.stream()
        .filter(call -> call.value().isPresent())
        .sorted(Comparator.comparingLong(Call::place))
        .toList();
    Deque<Long> unknown = calls.stream()
        .filter(call -> call.value().isEmpty())
        .map(Call::start)
        .sorted()
        .collect(Collectors.toCollection(ArrayDeque::new));
    long counter = 0;
    // Each call takes effect as early as it can: at its start, or with the latest of those that
    // must precede it.
    long now = Long.MIN_VALUE;
    long beforeTheseReads = Long.MIN_VALUE;
    for (Call call : known) {
      long before = call.value().orElseThrow() - (call.increments() ? 1 : 0);
      if (counter > before) {
        return Optional.of(call + " repeats a value");
      }
      for (; counter < before; counter++) {
        if (unknown.isEmpty()) {
          return Optional.of(call + " saw an increment that nobody made");
        }
        now = Math.max(now, unknown.remove());
        beforeTheseReads = now;
      }
      if (call.end() < (call.increments() ? now : beforeTheseReads)) {
        return Optional.of(call + " ended before something that precedes it began");
      }
      now = Math.max(now, call.start());
      if (call.increments()) {
        counter++;
        beforeTheseReads = now;
      }
    }
    return Optional.empty();
  }
}
