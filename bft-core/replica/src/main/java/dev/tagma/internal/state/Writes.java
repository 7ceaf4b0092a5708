package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BiConsumer;

/** Puts and deletes, in the order of their keys. An empty value stands for a delete. */
public final class Writes {
  private final NavigableMap<Bytes, Optional<Bytes>> changes;

  public Writes() {
    this(new TreeMap<>());
  }

  private Writes(NavigableMap<Bytes, Optional<Bytes>> changes) {
    this.changes = changes;
  }

  /** Returns one that many threads may write and read. */
  public static Writes concurrent() {
    return new Writes(new ConcurrentSkipListMap<>());
  }

  /** Returns what a write is taken to cost in memory. */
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

  /** Adds later writes. */
  void addAll(Writes later) {
    changes.putAll(later.changes);
  }

  public void forEach(BiConsumer<Bytes, Optional<Bytes>> action) {
    changes.forEach(action);
  }

  /**
   * Returns a map as these writes, and any later ones, leave it. The map must not change meanwhile.
   */
  public View over(View below) {
    return new Overlay(changes, below);
  }
}
