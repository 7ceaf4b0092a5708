package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Proof;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One replica's stream, as this replica holds it. Bundles are taken in the order of their counter
 * values and without gaps, which is what makes every replica see the same messages in the same
 * order. The only way past a gap is a proven mark.
 *
 * <p>Whether it pauses depends only on the view, the window and the proven mark, all of which
 * spread. So whatever one correct replica has taken, the others can come to take.
 */
final class ReplicaStream {
  /** What is held past the proven mark. Evidence shows two streams, and must fit in one message. */
  static final int MAX_BYTES = 3_584 << 10;

  /** How far past the next counter value a bundle is kept, to save resending it. */
  private static final int EARLY_BUNDLES = 64;

  private record Held(Certified certified, int bytes, long reach) {}

  private final ReplicaId owner;
  private final int window;
  private final NavigableMap<Long, Certified> early = new TreeMap<>();

  /**
   * The bundles that were taken, above the proven mark. They run without a gap to {@link #checked}.
   */
  private final NavigableMap<Long, Held> taken = new TreeMap<>();

  private int takenBytes;
  private long checked;
  private long provenMark;
  private @Nullable Proof proof;
  private long resumedAbove;

  /** The mark whose proof is in the log, and the counter value up to which the bundles are. */
  private long loggedMark;

  private long logged;

  /** Makes one that begins after the value that the epoch names, which stands for a proven mark. */
  ReplicaStream(ReplicaId owner, long start, int window) {
    checked = start;
    provenMark = start;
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

  Optional<Proof> proof() {
    return Optional.ofNullable(proof);
  }

  int bytes() {
    return takenBytes;
  }

  /** Returns the highest slot that a skipped bundle may have voted for. */
  long resumedAbove() {
    return resumedAbove;
  }

  /** Returns the bundle that is held for a counter value. */
  @Nullable
  Certified find(long counter) {
    Held held = taken.get(counter);
    return held == null ? early.get(counter) : held.certified();
  }

  /**
   * Holds a bundle until its turn, unless it is far too early, or a window of votes is waiting
   * already.
   */
  void offer(Certified certified) {
    long ahead = certified.bundle().counter() - checked;
    if (ahead == 1
        || (ahead <= EARLY_BUNDLES
            && early.values().stream()
                    .mapToInt(each -> each.bundle().headers().size())
                    .sum()
                < window)) {
      restore(certified);
    }
  }

  /** Holds a bundle until its turn, however early it is. */
  void restore(Certified certified) {
    if (certified.bundle().counter() > checked) {
      early.putIfAbsent(certified.bundle().counter(), certified);
    }
  }

  /**
   * Takes the next bundle, unless it is missing or the stream must pause. Pausing at a later view's
   * message is what voids votes: those that follow a VIEW-CHANGE are seen only once this replica
   * has left their view too.
   */
  @Nullable
  Bundle take(long view, long windowEnd) {
    Certified next = early.get(checked + 1);
    if (next == null || next.bundle().view() > view || next.bundle().reach() > windowEnd) {
      return null;
    }
    if (checked >= provenMark) {
      Held held = new Held(next, next.encode().length, next.bundle().reach());
      if (takenBytes + held.bytes() > MAX_BYTES) {
        return null;
      }
      taken.put(checked + 1, held);
      takenBytes += held.bytes();
    }
    early.remove(++checked);
    return next.bundle();
  }

  /** Drops the stream up to a mark, if that is higher than the last. */
  void prove(long mark, Proof newProof) {
    if (mark > provenMark) {
      provenMark = mark;
      proof = newProof;
      Map<Long, Held> dropped = taken.headMap(mark, true);
      dropped.values().forEach(held -> takenBytes -= held.bytes());
      dropped.clear();
    }
  }

  /** Skips to the proven mark, if this replica is behind it. */
  void resume() {
    if (proof != null && checked < provenMark) {
      checked = provenMark;
      resumedAbove = Math.max(resumedAbove, proof.snapshot().slot());
      early.headMap(checked, true).clear();
    }
  }

  /** Returns the longest known prefix with no vote above a slot, which is not below the proof's. */
  long markFor(long slot) {
    return provenMark
        + taken.values().stream().takeWhile(held -> held.reach() <= slot).count();
  }

  /**
   * Returns whether a vote for a slot keeps this stream bounded: the first bundle of votes past the
   * proven mark must reach to within a window of it.
   */
  boolean allowsVoteFor(long slot) {
    for (Held held : taken.values()) {
      if (held.reach() > 0) {
        return held.reach() > slot - window;
      }
    }
    return true;
  }

  /** Returns the taken bundles with counter values above one. */
  List<Certified> after(long counter) {
    return taken.tailMap(counter, false).values().stream().map(Held::certified).toList();
  }

  /** Returns the stream from its proven mark, for as long as the bundles pass a test. */
  Evidence.Excerpt excerpt(Predicate<Bundle> shown) {
    return new Evidence.Excerpt(
        proof(), after(0).stream().takeWhile(each -> shown.test(each.bundle())).toList());
  }

  /**
   * Returns what must be logged, beyond what this last returned, for an excerpt to outlive a crash.
   */
  List<Message> takeUnlogged() {
    List<Message> unlogged = new ArrayList<>();
    if (proof != null && loggedMark < provenMark) {
      unlogged.add(proof);
    }
    unlogged.addAll(after(logged));
    loggedMark = provenMark;
    logged = checked;
    return unlogged;
  }

  void forgetLogged() {
    loggedMark = 0;
    logged = 0;
  }
}
