package dev.tagma.internal.pbft;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.codec.Digest;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The sets P and Q of one replica, which its VIEW-CHANGE reports. For each slot above the stable
 * checkpoint, P holds the last batch that prepared, and Q the last batch that the replica voted
 * for. See section 4.5 and figure 3 of the PBFT paper (Castro and Liskov, 2002).
 *
 * <p>The paper updates the sets just before it sends a VIEW-CHANGE. Here they are updated and
 * logged with each vote, so they are complete however the replica leaves a view, even if it joins a
 * later view without a VIEW-CHANGE.
 */
final class PqSets {
  private final NavigableMap<Long, PqEntry> slots = new TreeMap<>();

  /** Updates Q with this replica's votes for a range of slots in a view. */
  void prePrepare(long view, BatchRange range) {
    for (long slot = range.start() + 1; slot <= range.end(); slot++) {
      PqEntry.BatchInView vote = new PqEntry.BatchInView(view, range.batchAt(slot));
      PqEntry old = slots.get(slot);
      slots.put(
          slot, old == null ? new PqEntry(slot, Optional.empty(), vote, 0) : old.afterVote(vote));
    }
  }

  /**
   * Updates P: the batches that this replica last voted for in slots {@code start + 1} to
   * {@code end} have prepared.
   */
  void prepare(long start, long end) {
    slots
        .subMap(start, false, end, true)
        .replaceAll((slot, old) -> new PqEntry(
            slot, Optional.of(old.prePrepared()), old.prePrepared(), old.conflictBound()));
  }

  /** Restores entries from a copy in the log. */
  void restore(List<PqEntry> logged) {
    logged.forEach(entry -> slots.put(entry.slot(), entry));
  }

  /**
   * Returns the highest slot that this replica has voted for in a view, or 0 if no entry is of that
   * view. A replica votes in slot order, so its votes in the view have no gap below that slot.
   */
  long lastVotedSlot(long view) {
    return slots.descendingMap().values().stream()
        .filter(entry -> entry.prePrepared().view() == view)
        .mapToLong(PqEntry::slot)
        .findFirst()
        .orElse(0);
  }

  /** Returns the batch that this replica last voted for in a slot, which must have an entry. */
  Digest voteAt(long slot) {
    return entryAt(slot).prePrepared().batch();
  }

  boolean hasPrepared(long view, long slot) {
    return entryAt(slot)
        .prepared()
        .filter(lastPrepared -> lastPrepared.view() == view)
        .isPresent();
  }

  void dropUpTo(long stable) {
    slots.headMap(stable, true).clear();
  }

  List<PqEntry> above(long stable) {
    return List.copyOf(slots.tailMap(stable, false).values());
  }

  private PqEntry entryAt(long slot) {
    return requireNonNull(slots.get(slot));
  }
}
