package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Remembers the ranges of a view in which a scan has spent long and found nothing. Deleted keys
 * stay in memory and in the store for a while, and a scan must step over each. Without this, a
 * request of ten thousand scans could step over the same deleted keys ten thousand times.
 *
 * <p>How many deleted keys are left differs between replicas, so they cannot count against a
 * budget. What is remembered here changes no result.
 */
public final class EmptyRanges implements View {
  private static final long SLOW_NANOS = 100_000;
  private static final int MAX_RANGES = 1_024;
  private static final int MAX_KEY_BYTES = Limits.KEY_BYTES + 1;

  /** The exclusive end of each range, by its first key. No two overlap. */
  private final NavigableMap<Bytes, Bytes> ranges = new TreeMap<>();

  /** The keys that one search has taken long to reach. */
  private final Set<Bytes> slowToReach = new HashSet<>();

  private final long slowNanos;
  private View below;

  /** Stays set if a stack overflow in the service's thread interrupts a change of the ranges. */
  private boolean isChanging;

  public EmptyRanges(View below) {
    this(below, SLOW_NANOS);
  }

  /** Makes one that remembers each search which takes at least so long. */
  EmptyRanges(View below, long slowNanos) {
    this.below = below;
    this.slowNanos = slowNanos;
  }

  /** Reads from another view from now on, which has the same entries. */
  void moveTo(View same) {
    below = same;
  }

  /** Must be called for each key that the view gains. */
  public void onPut(Bytes key) {
    repair();
    Map.Entry<Bytes, Bytes> range = ranges.floorEntry(key);
    if (range != null && key.compareTo(range.getValue()) < 0) {
      ranges.remove(range.getKey());
      remember(range.getKey(), key);
      remember(Keyspace.after(key), range.getValue());
    }
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return below.get(key);
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    repair();
    long start = System.nanoTime();
    Map.Entry<Bytes, Bytes> found = search(from, end);
    if (System.nanoTime() - start >= slowNanos
        && (found == null || wasSlowBefore(found.getKey()))) {
      remember(from, found == null ? end : found.getKey());
    }
    return found;
  }

  /** One slow step of a scan is mostly a pause of the thread, and each range slows later scans. */
  private boolean wasSlowBefore(Bytes found) {
    if (slowToReach.size() >= MAX_RANGES) {
      slowToReach.clear();
    }
    return !slowToReach.add(found);
  }

  /** Asks the view only about the stretches between the known ranges. */
  private Map.@Nullable Entry<Bytes, Bytes> search(Bytes from, Bytes end) {
    if (ranges.isEmpty()) {
      return from.compareTo(end) < 0 ? below.first(from, end) : null;
    }
    for (Bytes at = from; at.compareTo(end) < 0; ) {
      Map.Entry<Bytes, Bytes> known = ranges.floorEntry(at);
      if (known != null && at.compareTo(known.getValue()) < 0) {
        at = known.getValue();
        continue;
      }
      Bytes next = ranges.higherKey(at);
      Bytes stop = next != null && next.compareTo(end) < 0 ? next : end;
      Map.Entry<Bytes, Bytes> found = below.first(at, stop);
      if (found != null) {
        return found;
      }
      at = stop;
    }
    return null;
  }

  private void remember(Bytes from, Bytes to) {
    // A scan may name bounds of any length. These shorter ones enclose no further key.
    Bytes start = from.size() > MAX_KEY_BYTES ? Keyspace.after(from.slice(0, MAX_KEY_BYTES)) : from;
    Bytes end = to.size() > MAX_KEY_BYTES ? to.slice(0, MAX_KEY_BYTES) : to;
    if (start.compareTo(end) >= 0) {
      return;
    }
    isChanging = true;
    for (Map.Entry<Bytes, Bytes> touching;
        (touching = ranges.floorEntry(end)) != null
            && touching.getValue().compareTo(start) >= 0; ) {
      ranges.remove(touching.getKey());
      start = Collections.min(List.of(start, touching.getKey()));
      end = Collections.max(List.of(end, touching.getValue()));
    }
    if (ranges.size() == MAX_RANGES) {
      ranges.clear();
    }
    ranges.put(start, end);
    isChanging = false;
  }

  private void repair() {
    if (isChanging) {
      ranges.clear();
      isChanging = false;
    }
  }
}
