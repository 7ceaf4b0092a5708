package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A readable map that shows a set of writes on top of an underlying map. More writes may be added
 * while it is in use, but the underlying map must not change.
 */
final class Overlay implements ReadableState {
  /**
   * The last search of the underlying map, with its result. Without it, a scan would repeat that
   * search for each entry that it takes from the writes, and each repeat could have to step over
   * many deleted keys.
   */
  private record CachedSearch(Bytes from, Bytes end, Map.@Nullable Entry<Bytes, Bytes> entry) {
    /** Returns whether a search with these bounds is certain to have the same result. */
    boolean answers(Bytes laterFrom, Bytes sameEnd) {
      return end.equals(sameEnd)
          && from.compareTo(laterFrom) <= 0
          && (entry == null || laterFrom.compareTo(entry.getKey()) <= 0);
    }
  }

  private final WriteMap changes;
  private final ReadableState below;
  private @Nullable CachedSearch lastSearch;

  Overlay(WriteMap changes, ReadableState below) {
    this.changes = changes;
    this.below = below;
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    StoreWrite written = changes.get(key);
    return written == null ? below.get(key) : written.value();
  }

  @Override
  public boolean contains(Bytes key) {
    StoreWrite written = changes.get(key);
    return written == null ? below.contains(key) : written.value() != null;
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    if (from.compareTo(end) >= 0) {
      return null;
    }
    Map.Entry<Bytes, Bytes> old = firstBelow(from, end);
    for (Iterator<? extends Map.Entry<Bytes, Optional<Bytes>>> range = changes.range(from, end);
        range.hasNext(); ) {
      Map.Entry<Bytes, Optional<Bytes>> change = range.next();
      Bytes key = change.getKey();
      if (old != null && old.getKey().compareTo(key) < 0) {
        break;
      }
      if (change.getValue().isPresent()) {
        return Map.entry(key, change.getValue().get());
      }
      if (old != null && old.getKey().equals(key)) {
        old = firstBelow(Keyspace.successor(key), end);
      }
    }
    return old;
  }

  private Map.@Nullable Entry<Bytes, Bytes> firstBelow(Bytes from, Bytes end) {
    if (lastSearch == null || !lastSearch.answers(from, end)) {
      lastSearch = new CachedSearch(from, end, below.first(from, end));
    }
    return lastSearch.entry();
  }
}
