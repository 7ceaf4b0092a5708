package dev.tagma.internal.replica;

import dev.tagma.internal.codec.Digest;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The index of the batches in the log. Besides the history's own, it has those that were replaced,
 * or that a view change may choose, until a stable checkpoint has passed their slots.
 */
final class Shelf {
  /** A batch, the slot that it is kept for, and where it is in the log. */
  record Item(long slot, Digest digest, long time, long address, int bytes) {}

  private final NavigableMap<Long, Map<Digest, Item>> bySlot = new TreeMap<>();
  private final Map<Digest, Item> highest = new HashMap<>();

  void add(Item item) {
    bySlot.computeIfAbsent(item.slot(), unused -> new HashMap<>(2)).put(item.digest(), item);
    highest.merge(item.digest(), item, (old, added) -> old.slot() > added.slot() ? old : added);
  }

  @Nullable
  Item find(long slot, Digest batch) {
    return bySlot.getOrDefault(slot, Map.of()).get(batch);
  }

  @Nullable
  Item find(Digest batch) {
    return highest.get(batch);
  }

  void dropUpTo(long slot) {
    Map<Long, Map<Digest, Item>> old = bySlot.headMap(slot, true);
    old.values()
        .forEach(items -> items.values().forEach(item -> highest.remove(item.digest(), item)));
    old.clear();
  }

  long oldestAddress() {
    return bySlot.values().stream()
        .flatMap(items -> items.values().stream())
        .mapToLong(Item::address)
        .min()
        .orElse(Long.MAX_VALUE);
  }
}
