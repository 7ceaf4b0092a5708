package dev.tagma.internal.execution.parallel;

import dev.tagma.Bytes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * A map whose keys are ranges of the state's keys. A range is either a single key, or all keys that
 * begin with a prefix.
 */
final class KeyRangeMap<V> {
  private final NavigableMap<Bytes, V> keys = new TreeMap<>();
  private final NavigableMap<Bytes, V> prefixes = new TreeMap<>();

  V computeIfAbsent(Bytes key, boolean isPrefix, Supplier<V> value) {
    return (isPrefix ? prefixes : keys).computeIfAbsent(key, unused -> value.get());
  }

  /** Returns the values of all ranges that contain the whole of the given key or prefix range. */
  List<V> covering(Bytes key, boolean isPrefix) {
    List<V> found = new ArrayList<>();
    V same = isPrefix ? null : keys.get(key);
    if (same != null) {
      found.add(same);
    }
    for (Map.Entry<Bytes, V> below = prefixes.floorEntry(key); below != null; ) {
      if (key.startsWith(below.getKey())) {
        found.add(below.getValue());
        below = prefixes.lowerEntry(below.getKey());
      } else {
        // This entry is no prefix of the key. Any lower entry that is one must also be a prefix of
        // what the two have in common, so skip to there.
        below = prefixes.floorEntry(commonPrefix(key, below.getKey()));
      }
    }
    return found;
  }

  /**
   * Returns the values of all ranges that have at least one key in common with the given key or
   * prefix range.
   */
  List<V> overlapping(Bytes key, boolean isPrefix) {
    List<V> found = covering(key, isPrefix);
    if (isPrefix) {
      addWithin(keys.tailMap(key, true), key, found);
      addWithin(prefixes.tailMap(key, false), key, found);
    }
    return found;
  }

  private void addWithin(Map<Bytes, V> from, Bytes prefix, List<V> found) {
    for (Map.Entry<Bytes, V> entry : from.entrySet()) {
      if (!entry.getKey().startsWith(prefix)) {
        return;
      }
      found.add(entry.getValue());
    }
  }

  /** Returns the longest common prefix of two keys. Neither key may be a prefix of the other. */
  private static Bytes commonPrefix(Bytes one, Bytes other) {
    int length = 0;
    while (one.byteAt(length) == other.byteAt(length)) {
      length++;
    }
    return one.slice(0, length);
  }
}
