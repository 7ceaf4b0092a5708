package dev.tagma.internal.pbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.codec.Digest;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * P and Q. They are logged and brought up to date with each vote, so they are whole by whichever
 * route a view is left.
 */
final class Memory {
  private final NavigableMap<Long, Past> slots = new TreeMap<>();

  void prePrepare(long view, Run run) {
    for (long slot = run.start() + 1; slot <= run.end(); slot++) {
      Past.Stamp vote = new Past.Stamp(view, run.batchAt(slot));
      Past old = slots.get(slot);
      slots.put(
          slot, old == null ? new Past(slot, Optional.empty(), vote, 0) : old.afterVote(vote));
    }
  }

  /** Notes that its last votes for the slots above one, and up to another, have prepared. */
  void prepare(long start, long end) {
    slots
        .subMap(start, false, end, true)
        .replaceAll((slot, old) ->
            new Past(slot, Optional.of(old.prePrepared()), old.prePrepared(), old.contested()));
  }

  void restore(List<Past> logged) {
    logged.forEach(past -> slots.put(past.slot(), past));
  }

  /** Returns the last slot that it has voted for in a view, or 0. Its votes there leave no gap. */
  long lastVote(long view) {
    return slots.descendingMap().values().stream()
        .filter(past -> past.prePrepared().view() == view)
        .mapToLong(Past::slot)
        .findFirst()
        .orElse(0);
  }

  Digest voteAt(long slot) {
    return at(slot).prePrepared().batch();
  }

  boolean hasPrepared(long view, long slot) {
    return at(slot).prepared().filter(stamp -> stamp.view() == view).isPresent();
  }

  void dropUpTo(long stable) {
    slots.headMap(stable, true).clear();
  }

  List<Past> above(long stable) {
    return List.copyOf(slots.tailMap(stable, false).values());
  }

  private Past at(long slot) {
    return requireNonNull(slots.get(slot));
  }
}
