package dev.tagma.internal.state;

import dev.tagma.Bytes;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A map as some writes leave it. The writes may grow; the map below must not change. */
final class Overlay implements View {
  /**
   * The last answer from below. A scan asks again at each step, and it may lie past many deletes.
   */
  private record Found(Bytes from, Bytes end, Map.@Nullable Entry<Bytes, Bytes> entry) {
    boolean answers(Bytes laterFrom, Bytes sameEnd) {
      return end.equals(sameEnd)
          && from.compareTo(laterFrom) <= 0
          && (entry == null || laterFrom.compareTo(entry.getKey()) <= 0);
    }
  }

  private final NavigableMap<Bytes, Optional<Bytes>> changes;
  private final View below;
  private @Nullable Found found;

  Overlay(NavigableMap<Bytes, Optional<Bytes>> changes, View below) {
    this.changes = changes;
    this.below = below;
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    Optional<Bytes> written = changes.get(key);
    return written == null ? below.get(key) : written.orElse(null);
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    Map.Entry<Bytes, Bytes> old = firstBelow(from, end);
    if (changes.isEmpty()) {
      return old;
    }
    for (Map.Entry<Bytes, Optional<Bytes>> change : changes.tailMap(from, true).entrySet()) {
      Bytes key = change.getKey();
      if (key.compareTo(end) >= 0 || (old != null && old.getKey().compareTo(key) < 0)) {
        break;
      }
      if (change.getValue().isPresent()) {
        return Map.entry(key, change.getValue().get());
      }
      if (old != null && old.getKey().equals(key)) {
        old = firstBelow(Keyspace.after(key), end);
      }
    }
    return old;
  }

  private Map.@Nullable Entry<Bytes, Bytes> firstBelow(Bytes from, Bytes end) {
    if (found == null || !found.answers(from, end)) {
      found = new Found(from, end, below.first(from, end));
    }
    return found.entry();
  }
}
