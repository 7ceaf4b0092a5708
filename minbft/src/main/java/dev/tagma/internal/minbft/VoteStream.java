package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Proof;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One replica's stream, as this replica holds it. Bundles are taken in the order of their counter
 * values and without gaps, which is what makes every replica see the same votes in the same order.
 * The only way past a gap is a proven mark.
 */
final class VoteStream {
  /** How far past the next counter value a bundle is kept, to save resending it. */
  static final int EARLY_BUNDLES = 64;

  private final ReplicaId owner;
  private final int window;
  private final NavigableMap<Long, Logged<Certified>> early = new TreeMap<>();

  /**
   * The bundles that were taken, above the proven mark. They run without a gap to {@link #checked}.
   */
  private final NavigableMap<Long, Logged<Certified>> taken = new TreeMap<>();

  private int takenVotes;
  private long checked;
  private long provenMark;
  private @Nullable Logged<Proof> proof;
  private long resumedAbove;

  /** The slot of the last vote that was taken. */
  private long lastSlot;

  VoteStream(ReplicaId owner, int window) {
    this.owner = owner;
    this.window = window;
  }

  ReplicaId owner() {
    return owner;
  }

  /** Returns the counter value up to which the stream was taken or skipped. */
  long checked() {
    return checked;
  }

  long provenMark() {
    return provenMark;
  }

  @Nullable
  Proof proof() {
    return proof == null ? null : proof.value();
  }

  /** Returns the highest slot that a skipped bundle may have voted for. */
  long resumedAbove() {
    return resumedAbove;
  }

  /** Returns the bundle that is held for a counter value. */
  @Nullable
  Certified find(long counter) {
    Logged<Certified> held = (counter <= checked ? taken : early).get(counter);
    return held == null ? null : held.value();
  }

  /** Holds a bundle until its turn. One from the log is held however early it is. */
  void offer(Logged<Certified> bundle) {
    long counter = bundle.value().bundle().counter();
    if (counter > checked
        && (counter <= checked + EARLY_BUNDLES || bundle.address() != Logged.NOWHERE)) {
      early.putIfAbsent(counter, bundle);
    }
  }

  /**
   * Takes the next bundle, unless it is missing or the stream must pause: at a vote that is not
   * admitted yet, at two windows of votes past the proven mark, or at a vote that does not rise. No
   * correct replica does the last two. Without the last, votes for old slots could be marked,
   * dropped and replaced without end, and fill the log.
   *
   * @param log gives the address of a bundle that is not in the log yet
   */
  @Nullable
  Bundle take(Predicate<Vote> admitted, ToLongFunction<Certified> log) {
    Logged<Certified> next = early.get(checked + 1);
    if (next == null) {
      return null;
    }
    Bundle bundle = next.value().bundle();
    if (takenVotes + bundle.votes().size() > 2 * window
        || !bundle.risesAbove(lastSlot)
        || !bundle.votes().stream().allMatch(admitted)) {
      return null;
    }
    early.remove(++checked);
    lastSlot = bundle.reach();
    if (checked > provenMark) {
      taken.put(
          checked,
          next.address() == Logged.NOWHERE
              ? new Logged<>(next.value(), log.applyAsLong(next.value()))
              : next);
      takenVotes += bundle.votes().size();
    }
    return bundle;
  }

  /**
   * Returns whether a proof of a mark would be better than the one held. A newer one frees the log.
   */
  boolean isImprovedBy(long mark, Proof offered) {
    return mark > provenMark
        || (mark == provenMark
            && proof != null
            && offered.snapshot().slot() > proof.value().snapshot().slot());
  }

  /** Drops the stream up to a proven mark. */
  void prove(long mark, Logged<Proof> newProof) {
    provenMark = mark;
    proof = newProof;
    Map<Long, Logged<Certified>> dropped = taken.headMap(mark, true);
    dropped.values().forEach(held -> takenVotes -= held.value().bundle().votes().size());
    dropped.clear();
  }

  /** Skips to the proven mark, if this replica is behind it. */
  void resume() {
    if (proof != null && checked < provenMark) {
      checked = provenMark;
      resumedAbove = Math.max(resumedAbove, proof.value().snapshot().slot());
      early.headMap(checked, true).clear();
    }
  }

  /** Returns the longest known prefix with no vote above a slot, which is not below the proof's. */
  long markFor(long slot) {
    long mark = provenMark;
    for (Logged<Certified> held : taken.values()) {
      if (held.value().bundle().reach() > slot) {
        break;
      }
      mark++;
    }
    return mark;
  }

  /**
   * Returns whether a vote for a slot keeps this stream bounded: the first bundle past the proven
   * mark must reach to within a window of it.
   */
  boolean allowsVoteFor(long slot) {
    Map.Entry<Long, Logged<Certified>> first = taken.firstEntry();
    return first == null || first.getValue().value().bundle().reach() > slot - window;
  }

  /** Returns the taken bundles with counter values above one and up to another. */
  List<Certified> between(long after, long last) {
    return after >= last
        ? List.of()
        : taken.subMap(after, false, last, true).values().stream()
            .map(Logged::value)
            .toList();
  }

  long oldestNeededRecord() {
    return Stream.concat(taken.values().stream(), early.values().stream())
        .mapToLong(Logged::address)
        .reduce(proof == null ? Logged.NOWHERE : proof.address(), Math::min);
  }
}
