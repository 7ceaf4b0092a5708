package dev.tagma.internal.replica.history;

import dev.tagma.internal.codec.Digest;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * An index of the batches in the log. Besides the history's batches, it has those that a view
 * change has replaced or may still choose, until a stable checkpoint has passed their slots.
 */
public final class BatchIndex {
  /**
   * A batch in the log.
   *
   * @param slot the slot for which the batch was logged
   * @param time the time that the primary gave the batch
   * @param address the log address of the batch's record
   * @param bytes the size of that record
   */
  public record LoggedBatch(long slot, Digest digest, long time, long address, int bytes) {}

  private final NavigableMap<Long, Map<Digest, LoggedBatch>> bySlot = new TreeMap<>();
  /**
   * Each batch by its digest. A batch that was logged for several slots has its entry for the
   * highest slot, which is dropped last.
   */
  private final Map<Digest, LoggedBatch> byDigest = new HashMap<>();

  void add(LoggedBatch item) {
    bySlot.computeIfAbsent(item.slot(), unused -> new HashMap<>(2)).put(item.digest(), item);
    byDigest.merge(item.digest(), item, (old, added) -> old.slot() > added.slot() ? old : added);
  }

  public @Nullable LoggedBatch find(long slot, Digest batch) {
    return bySlot.getOrDefault(slot, Map.of()).get(batch);
  }

  public @Nullable LoggedBatch find(Digest batch) {
    return byDigest.get(batch);
  }

  void dropUpTo(long slot) {
    Map<Long, Map<Digest, LoggedBatch>> old = bySlot.headMap(slot, true);
    old.values()
        .forEach(items -> items.values().forEach(item -> byDigest.remove(item.digest(), item)));
    old.clear();
  }

  /**
   * Returns the lowest log address of any indexed batch, or {@code Long.MAX_VALUE} if there is
   * none. The log must be kept from that address on.
   */
  long oldestAddress() {
    return bySlot.values().stream()
        .flatMap(items -> items.values().stream())
        .mapToLong(LoggedBatch::address)
        .min()
        .orElse(Long.MAX_VALUE);
  }
}
