package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Many writes, in the order in which they were made. It finds a key's latest write by the key's
 * hash, and sorts only what is scanned. For that, keys are grouped into <i>sections</i> by their
 * first two bytes, which in the replicated state are the keyspace and the first byte of the
 * service's key.
 *
 * <p>Any number of threads may read it while nothing is written.
 */
public final class WriteSequence implements WriteMap {
  private static final class RecordList {
    int[] names = new int[4];
    int size;

    void add(int record) {
      if (size == names.length) {
        names = Arrays.copyOf(names, 2 * size);
      }
      names[size++] = record;
    }
  }

  private final class Section {
    /** The first record of each key. */
    final RecordList firstRecords = new RecordList();

    /** The keys of the first {@link #sortedCount} of those records. */
    private final NavigableSet<Bytes> sorted = new TreeSet<>();

    private int sortedCount;

    synchronized NavigableSet<Bytes> sortedKeys() {
      for (; sortedCount < firstRecords.size; sortedCount++) {
        sorted.add(records.key(firstRecords.names[sortedCount]));
      }
      return sorted;
    }
  }

  private final PackedRecords records = new PackedRecords();
  private final RecordList inOrder = new RecordList();
  private final RecordIndex index = new RecordIndex(records);
  private final NavigableMap<Integer, Section> sections = new TreeMap<>();

  /** Returns how many writes have been made, including those that later ones have replaced. */
  public int size() {
    return inOrder.size;
  }

  /** Makes the first {@code count} writes of another sequence, in their order. */
  public void addFirst(int count, WriteSequence other) {
    for (int i = 0; i < count; i++) {
      int record = other.inOrder.names[i];
      put(other.records.key(record), Optional.ofNullable(other.records.value(record)));
    }
  }

  /** Returns each key's latest write, as a view that follows later writes. */
  public Writes latest() {
    return new Writes(this);
  }

  @Override
  public @Nullable StoreWrite get(Bytes key) {
    int record = index.get(key);
    return record == RecordIndex.NONE ? null : StoreWrite.of(key, records.value(record));
  }

  @Override
  public void put(Bytes key, Optional<Bytes> value) {
    int record = records.add(key, value.orElse(null));
    inOrder.add(record);
    if (index.put(key, record)) {
      sections
          .computeIfAbsent(sectionOf(key), unused -> new Section())
          .firstRecords
          .add(record);
    }
  }

  @Override
  public Iterator<Map.Entry<Bytes, Optional<Bytes>>> range(Bytes from, Bytes end) {
    // A scan of a one-byte prefix ends at the lowest key of the next section. Leave that section
    // out, or it would be sorted for nothing.
    boolean endsAtSectionStart = end.size() == 2 && end.byteAt(1) != 0;
    Iterator<Section> entered = sections
        .subMap(sectionOf(from), true, sectionOf(end), !endsAtSectionStart)
        .values()
        .iterator();
    return new Iterator<>() {
      private Iterator<Bytes> keys = Collections.emptyIterator();

      @Override
      public boolean hasNext() {
        while (!keys.hasNext() && entered.hasNext()) {
          keys = entered.next().sortedKeys().subSet(from, end).iterator();
        }
        return keys.hasNext();
      }

      @Override
      public Map.Entry<Bytes, Optional<Bytes>> next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        Bytes key = keys.next();
        return Map.entry(key, Optional.ofNullable(records.value(index.get(key))));
      }
    };
  }

  @Override
  public void forEach(BiConsumer<Bytes, Optional<Bytes>> action) {
    int[] latest = index.latestRecords();
    records.sort(latest);
    for (int record : latest) {
      action.accept(records.key(record), Optional.ofNullable(records.value(record)));
    }
  }

  /** Returns a key's first two bytes as a number, with a zero for each byte that it lacks. */
  private static int sectionOf(Bytes key) {
    return (key.isEmpty() ? 0 : Byte.toUnsignedInt(key.byteAt(0)) << 8)
        | (key.size() < 2 ? 0 : Byte.toUnsignedInt(key.byteAt(1)));
  }
}
