package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BiConsumer;

/**
 * A set of puts and deletes, with at most one write for each key. {@code Optional.empty()} stands
 * for a delete.
 */
public final class Writes {
  private final WriteMap changes;

  public Writes() {
    this(new SortedWriteMap(new TreeMap<>()));
  }

  Writes(WriteMap changes) {
    this.changes = changes;
  }

  /** Returns an empty set of writes that many threads may write and read at the same time. */
  public static Writes concurrent() {
    return new Writes(new SortedWriteMap(new ConcurrentSkipListMap<>()));
  }

  /**
   * Returns the memory that a write is assumed to take: the size of its key and value, plus a fixed
   * overhead.
   */
  public static int cost(Bytes key, Optional<Bytes> value) {
    return Limits.WRITE_OVERHEAD_BYTES + key.size() + value.orElse(Bytes.EMPTY).size();
  }

  public void set(Bytes key, Optional<Bytes> value) {
    changes.put(key, value);
  }

  public void put(Bytes key, Bytes value) {
    set(key, Optional.of(value));
  }

  public void delete(Bytes key) {
    set(key, Optional.empty());
  }

  /** Adds writes that were made later. Where both sets write a key, the later write wins. */
  public void addAll(Writes later) {
    later.forEach(changes::put);
  }

  /** Visits the writes in key order. */
  public void forEach(BiConsumer<Bytes, Optional<Bytes>> action) {
    changes.forEach(action);
  }

  /** Returns the writes in key order. */
  public List<StoreWrite> toList() {
    List<StoreWrite> list = new ArrayList<>();
    forEach((key, value) -> list.add(StoreWrite.of(key, value.orElse(null))));
    return list;
  }

  /**
   * Returns a readable map that shows these writes, including any that are added later, on top of
   * {@code below}. The map {@code below} must not change while the result is in use.
   */
  public ReadableState over(ReadableState below) {
    return new Overlay(changes, below);
  }
}
