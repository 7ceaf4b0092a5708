package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Snapshot;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The index of the batches in the log, by slot. Batches themselves stay in memory only until they
 * are executed, and only within a budget; the rest are read from the log when they are needed.
 */
final class Ledger implements History {
  private static final long CACHE_BYTES = 32 << 20;

  /** A slot, and where its batch is in the log. */
  record Entry(long slot, Digest history, Digest batch, long address, int bytes) {}

  private final NavigableMap<Long, Entry> entries = new TreeMap<>();
  private final Map<Digest, Entry> byBatch = new HashMap<>();
  private final NavigableMap<Long, Batch> cache = new TreeMap<>();
  private long cachedBytes;

  /** The slot before the first entry, and the hash of the history up to it. */
  private long base;

  private Digest baseHistory;
  private long end;

  Ledger(Snapshot stored) {
    base = stored.slot();
    baseHistory = stored.history();
    end = base;
  }

  @Override
  public long end() {
    return end;
  }

  @Override
  public Digest hashAt(long slot) {
    return slot == base ? baseHistory : entry(slot).history();
  }

  @Override
  public Digest batchAt(long slot) {
    return entry(slot).batch();
  }

  /** Returns whether {@link #hashAt} knows a slot. */
  boolean reaches(long slot) {
    return base <= slot && slot <= end;
  }

  Entry entry(long slot) {
    return requireNonNull(entries.get(slot));
  }

  @Nullable
  Entry find(Digest batch) {
    return byBatch.get(batch);
  }

  @Nullable
  Batch cached(long slot) {
    return cache.get(slot);
  }

  /** Returns how much of the log lies between a slot's end and the ledger's. */
  long bytesAfter(long slot) {
    if (slot >= end) {
      return 0;
    }
    Entry last = entry(end);
    return last.address() + last.bytes() - entry(slot + 1).address();
  }

  void append(Batch batch, Outbox outbox) {
    Records.SlotHeader header = new Records.SlotHeader(end + 1, hashAt(end), batch.digest());
    byte[] record = Records.ofSlot(header, batch);
    add(header, outbox.log(record), record.length);
    if (cachedBytes + batch.size() <= CACHE_BYTES) {
      cache.put(end, batch);
      cachedBytes += batch.size();
    }
  }

  void recover(Records.SlotHeader header, long address, int bytes) {
    if (entries.isEmpty()) {
      base = header.slot() - 1;
      baseHistory = header.previous();
      end = base;
    }
    if (header.slot() != end + 1 || !header.previous().equals(hashAt(end))) {
      throw Log.lost(
          "slot " + header.slot() + " in the log does not follow from the slot before it");
    }
    add(header, address, bytes);
  }

  /** Frees the batches up to a slot from memory. */
  void uncache(long slot) {
    Map<Long, Batch> done = cache.headMap(slot, true);
    done.values().forEach(batch -> cachedBytes -= batch.size());
    done.clear();
  }

  /** Forgets the oldest slots, as long as a test lets them go. */
  void trim(LongPredicate mayGo) {
    while (base < end && mayGo.test(base + 1)) {
      Entry first = requireNonNull(entries.remove(++base));
      byBatch.remove(first.batch(), first);
      baseHistory = first.history();
    }
  }

  long oldestNeededRecord() {
    return base == end ? Long.MAX_VALUE : entry(base + 1).address();
  }

  private void add(Records.SlotHeader header, long address, int bytes) {
    Entry entry = new Entry(
        header.slot(),
        Position.extend(header.previous(), header.batch()),
        header.batch(),
        address,
        bytes);
    entries.put(entry.slot(), entry);
    byBatch.put(entry.batch(), entry);
    end = entry.slot();
  }
}
