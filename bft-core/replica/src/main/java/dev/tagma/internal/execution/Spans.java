package dev.tagma.internal.execution;

import dev.tagma.Bytes;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Supplier;

/** A map whose keys are spans of the state: single keys, and prefixes. */
final class Spans<V> {
  private final NavigableMap<Bytes, V> keys = new TreeMap<>();
  private final NavigableMap<Bytes, V> prefixes = new TreeMap<>();

  V computeIfAbsent(Bytes key, boolean isPrefix, Supplier<V> value) {
    return (isPrefix ? prefixes : keys).computeIfAbsent(key, unused -> value.get());
  }

  /** Returns the values of the spans that hold all of one. */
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
        below = prefixes.floorEntry(common(key, below.getKey()));
      }
    }
    return found;
  }

  /** Returns the values of the spans that share a key with one. */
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

  /** Returns the longest prefix of two keys, of which neither begins with the other. */
  private static Bytes common(Bytes one, Bytes other) {
    int length = 0;
    while (one.byteAt(length) == other.byteAt(length)) {
      length++;
    }
    return one.slice(0, length);
  }
}
