package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.ReadableState;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A wrapper around a {@link ReadableState} that caches the key ranges in which a slow search, one
 * of 0.1 ms or more, found nothing, and skips them in later searches. Deleted keys stay in memory
 * and in the store for a while, and a scan must step over each of them. Without this cache, a call
 * that makes ten thousand scans could step over the same deleted keys ten thousand times.
 *
 * <p>The call budget cannot limit that cost, because the number of remaining deleted keys differs
 * between replicas. The cache changes no result.
 */
public final class EmptyRangeCache implements ReadableState {
  private static final long SLOW_NANOS = 100_000;
  private static final int MAX_RANGES = 1_024;
  private static final int MAX_KEY_BYTES = Limits.KEY_BYTES + 1;

  /**
   * The ranges that are known to be empty, as a map from each range's first key to its exclusive
   * end. No two ranges overlap.
   */
  private final NavigableMap<Bytes, Bytes> ranges = new TreeMap<>();

  /**
   * The keys that a slow search has begun or ended at. A range is cached only if a second search
   * from or to such a key is slow too.
   */
  private final Set<Bytes> slowBounds = new HashSet<>();

  private final long slowNanos;
  private ReadableState below;

  /**
   * True while {@link #ranges} is being changed. It stays true if a stack overflow in the service's
   * thread interrupts the change, and the next use then clears the cache.
   */
  private boolean isChanging;

  public EmptyRangeCache(ReadableState below) {
    this(below, SLOW_NANOS);
  }

  /** Creates a cache that treats a search as slow if it takes at least {@code slowNanos}. */
  EmptyRangeCache(ReadableState below, long slowNanos) {
    this.below = below;
    this.slowNanos = slowNanos;
  }

  /**
   * Reads from another map from now on, and keeps the cached ranges. The new map must have the same
   * entries as the old one.
   */
  void switchTo(ReadableState equivalent) {
    below = equivalent;
  }

  /**
   * Removes a key from the ranges that are cached as empty. It must be called for every key that is
   * added to the underlying map.
   */
  public void onPut(Bytes key) {
    clearIfInterrupted();
    Map.Entry<Bytes, Bytes> range = rangeAround(key);
    if (range != null) {
      ranges.remove(range.getKey());
      addEmptyRange(range.getKey(), key);
      addEmptyRange(Keyspace.successor(key), range.getValue());
    }
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return below.get(key);
  }

  @Override
  public boolean contains(Bytes key) {
    return below.contains(key);
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    clearIfInterrupted();
    long start = System.nanoTime();
    Map.Entry<Bytes, Bytes> found = search(from, end);
    boolean wasSlow = System.nanoTime() - start >= slowNanos;
    // A range that is in use grows at once. A queue's head moves on with every delete, and each
    // search would otherwise take longer than the last, until one was slow.
    if (rangeAround(from) != null
        || (wasSlow && (found == null || wasSlowBefore(from, found.getKey())))) {
      addEmptyRange(from, found == null ? end : found.getKey());
    }
    return found;
  }

  /**
   * Records that a search was slow, and returns whether an earlier search with the same start or
   * end was slow too. A single slow step is usually just a pause of the thread, and each needless
   * range slows down later scans.
   */
  private boolean wasSlowBefore(Bytes from, Bytes found) {
    if (slowBounds.size() >= MAX_RANGES) {
      slowBounds.clear();
    }
    boolean hasSameEnd = !slowBounds.add(found);
    return (from.size() <= MAX_KEY_BYTES && !slowBounds.add(from)) || hasSameEnd;
  }

  /**
   * Finds the first entry in a range, searching the underlying map only in the gaps between the
   * cached empty ranges.
   */
  private Map.@Nullable Entry<Bytes, Bytes> search(Bytes from, Bytes end) {
    if (ranges.isEmpty()) {
      return from.compareTo(end) < 0 ? below.first(from, end) : null;
    }
    for (Bytes at = from; at.compareTo(end) < 0; ) {
      Map.Entry<Bytes, Bytes> known = rangeAround(at);
      if (known != null) {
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

  /**
   * Caches that there is no key from {@code from}, inclusive, to {@code to}, exclusive. The range
   * is merged with any cached range that it touches.
   */
  private void addEmptyRange(Bytes from, Bytes to) {
    // A scan's bounds may have any length, so shorten them to bound the cache's memory. The
    // shortened range contains no key that the original range did not.
    Bytes start =
        from.size() > MAX_KEY_BYTES ? Keyspace.successor(from.slice(0, MAX_KEY_BYTES)) : from;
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

  /** Returns the cached range that contains a key, or null. */
  private Map.@Nullable Entry<Bytes, Bytes> rangeAround(Bytes key) {
    Map.Entry<Bytes, Bytes> range = ranges.floorEntry(key);
    return range != null && key.compareTo(range.getValue()) < 0 ? range : null;
  }

  private void clearIfInterrupted() {
    if (isChanging) {
      ranges.clear();
      isChanging = false;
    }
  }
}
