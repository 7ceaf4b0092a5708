package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * A {@link WriteMap} for many writes, which finds a key by its hash and sorts only what is scanned.
 * Keys are grouped into <i>sections</i> by their first two bytes, which in the replicated state are
 * the keyspace and the first byte of the service's key. A scan sorts the sections that it enters.
 *
 * <p>Any number of threads may read it while nothing is written.
 */
final class HashedWriteMap implements WriteMap {
  /** A key with its write. It is comparable, so that the hash map stays fast if keys collide. */
  private static final class Change implements Comparable<Change> {
    final Bytes key;
    final int hash;
    Optional<Bytes> value;

    Change(Bytes key, Optional<Bytes> value) {
      this.key = key;
      this.value = value;
      hash = KeyHash.of(key);
    }

    @Override
    public int compareTo(Change other) {
      return key.compareTo(other.key);
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Change that && key.equals(that.key);
    }

    @Override
    public int hashCode() {
      return hash;
    }
  }

  private static final class Section {
    /** The changes, in the order in which their keys were first written. */
    final List<Change> changes = new ArrayList<>();

    /** The first {@link #sortedCount} of the changes. */
    private final NavigableMap<Bytes, Change> sorted = new TreeMap<>();

    private int sortedCount;

    synchronized NavigableMap<Bytes, Change> sorted() {
      for (; sortedCount < changes.size(); sortedCount++) {
        sorted.put(changes.get(sortedCount).key, changes.get(sortedCount));
      }
      return sorted;
    }
  }

  private final Map<Change, Change> byKey = new HashMap<>();
  private final NavigableMap<Integer, Section> sections = new TreeMap<>();

  @Override
  public @Nullable Optional<Bytes> get(Bytes key) {
    Change change = byKey.isEmpty() ? null : byKey.get(new Change(key, Optional.empty()));
    return change == null ? null : change.value;
  }

  @Override
  public void put(Bytes key, Optional<Bytes> value) {
    Change change = new Change(key, value);
    Change earlier = byKey.putIfAbsent(change, change);
    if (earlier == null) {
      sections.computeIfAbsent(sectionOf(key), unused -> new Section()).changes.add(change);
    } else {
      earlier.value = value;
    }
  }

  @Override
  public Iterator<Map.Entry<Bytes, Optional<Bytes>>> range(Bytes from, Bytes end) {
    // A scan of a one-byte prefix ends at the lowest key of the next section. Leave that section
    // out, or it would be sorted for nothing.
    boolean endsAtSectionStart = end.size() == 2 && end.byteAt(1) != 0;
    Iterator<Section> entered =
        sections.subMap(sectionOf(from), true, sectionOf(end), !endsAtSectionStart).values().iterator();
    return new Iterator<>() {
      private Iterator<Change> inSection = Collections.emptyIterator();

      @Override
      public boolean hasNext() {
        while (!inSection.hasNext() && entered.hasNext()) {
          inSection = entered.next().sorted().subMap(from, end).values().iterator();
        }
        return inSection.hasNext();
      }

      @Override
      public Map.Entry<Bytes, Optional<Bytes>> next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        Change change = inSection.next();
        return Map.entry(change.key, change.value);
      }
    };
  }

  @Override
  public void forEach(BiConsumer<Bytes, Optional<Bytes>> action) {
    for (Section section : sections.values()) {
      Change[] changes = section.changes.toArray(Change[]::new);
      Arrays.sort(changes);
      for (Change change : changes) {
        action.accept(change.key, change.value);
      }
    }
  }

  @Override
  public void forEachUnsorted(BiConsumer<Bytes, Optional<Bytes>> action) {
    for (Section section : sections.values()) {
      section.changes.forEach(change -> action.accept(change.key, change.value));
    }
  }

  /** Returns a key's first two bytes as a number, with a zero for each byte that it lacks. */
  private static int sectionOf(Bytes key) {
    return (key.isEmpty() ? 0 : Byte.toUnsignedInt(key.byteAt(0)) << 8)
        | (key.size() < 2 ? 0 : Byte.toUnsignedInt(key.byteAt(1)));
  }
}
