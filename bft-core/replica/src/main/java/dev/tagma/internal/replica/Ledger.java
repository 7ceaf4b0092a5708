package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.message.Position;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.History;
import dev.tagma.internal.protocol.Trail;
import java.util.Map;
import java.util.NavigableMap;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.function.LongPredicate;
import org.jspecify.annotations.Nullable;

/**
 * The history, as an index into the log. Batches themselves stay in memory only until they are
 * executed, and only within a budget; the rest are read from the log when they are needed.
 */
final class Ledger implements History {
  private static final long CACHE_BYTES = 32 << 20;

  /**
   * A slot.
   *
   * @param address of the record that put the batch in the slot, which follows the batch's own
   * @param total the bytes of this batch and of those before it, from an arbitrary origin
   */
  record Entry(long slot, Digest history, Shelf.Item batch, long address, long total) {}

  private final NavigableMap<Long, Entry> entries = new TreeMap<>();
  private final Shelf shelf = new Shelf();
  private final NavigableMap<Long, Batch> cache = new TreeMap<>();
  private long cachedBytes;

  /** The slot before the first entry, and the hash of the history up to it. */
  private long start;

  private Digest startHistory;
  private long end;

  /** The view whose base was installed last. */
  private long view;

  /** The lowest slot that the history has been cut back to, since that was last asked. */
  private long cut = Long.MAX_VALUE;

  Ledger(Snapshot stored) {
    start = stored.slot();
    startHistory = stored.history();
    end = start;
  }

  @Override
  public long end() {
    return end;
  }

  @Override
  public Digest hashAt(long slot) {
    return slot == start ? startHistory : entry(slot).history();
  }

  @Override
  public Digest batchAt(long slot) {
    return entry(slot).batch().digest();
  }

  /** Returns whether {@link #hashAt} knows a slot. */
  boolean reaches(long slot) {
    return start <= slot && slot <= end;
  }

  @Override
  public boolean passesThrough(long slot, Digest history) {
    return reaches(slot) && hashAt(slot).equals(history);
  }

  Entry entry(long slot) {
    return requireNonNull(entries.get(slot));
  }

  Shelf shelf() {
    return shelf;
  }

  @Nullable
  Batch cached(long slot) {
    return cache.get(slot);
  }

  /** Returns the size of the batches after a slot. */
  long bytesAfter(long slot) {
    if (slot >= end) {
      return 0;
    }
    Entry first = entry(slot + 1);
    return entry(end).total() - first.total() + first.batch().bytes();
  }

  /** Logs a batch for a slot, unless that was done, and leaves the history as it is. */
  Shelf.Item shelve(long slot, Batch batch, Outbox outbox) {
    Shelf.Item item = shelf.find(slot, batch.digest());
    if (item == null) {
      byte[] record = Records.ofBatch(slot, batch);
      item = new Shelf.Item(slot, batch.digest(), batch.time(), outbox.log(record), record.length);
      shelf.add(item);
    }
    return item;
  }

  void append(Batch batch, Outbox outbox) {
    place(shelve(end + 1, batch, outbox), outbox);
    if (cachedBytes + batch.size() <= CACHE_BYTES) {
      cache.put(end, batch);
      cachedBytes += batch.size();
    }
  }

  /** Makes the history end with a shelved batch, whose slot is at most one past its end. */
  void place(Shelf.Item item, Outbox outbox) {
    Digest previous = hashAt(item.slot() - 1);
    add(item, previous, outbox.log(Records.ofSlot(item.slot(), previous, item.digest())));
  }

  /** Makes the history end with a trail, which begins on it and whose batches are shelved. */
  void rebase(long newView, Trail trail, Encodable protocolRecord, Outbox outbox) {
    view = newView;
    recoverBase(trail, outbox.log(Records.ofBase(view, trail, protocolRecord)));
  }

  long view() {
    return view;
  }

  void recoverView(long logged) {
    view = logged;
  }

  /**
   * Returns the lowest slot that the history has been cut back to since the last call, if it has
   * been.
   */
  OptionalLong takeCut() {
    OptionalLong lowest = cut == Long.MAX_VALUE ? OptionalLong.empty() : OptionalLong.of(cut);
    cut = Long.MAX_VALUE;
    return lowest;
  }

  /** Logs and does {@link #moveTo}. */
  void endAt(long slot, Digest history, Outbox outbox) {
    outbox.log(Records.ofEnd(slot, history));
    moveTo(slot, history);
  }

  /**
   * Makes the history end at a slot: by cutting it if it passes through there, or else by starting
   * anew.
   */
  void moveTo(long slot, Digest history) {
    if (passesThrough(slot, history)) {
      if (slot < end) {
        cut = Math.min(cut, slot);
        entries.tailMap(slot, false).clear();
        uncache(cache.tailMap(slot, false));
      }
    } else {
      entries.clear();
      uncache(cache);
      start = slot;
      startHistory = history;
    }
    end = slot;
  }

  void recoverBatch(Shelf.Item item) {
    shelf.add(item);
  }

  void recoverBase(Trail trail, long address) {
    moveTo(trail.start(), trail.hashAt(trail.start()));
    for (long slot = trail.start() + 1; slot <= trail.end(); slot++) {
      recoverSlot(slot, trail.hashAt(slot - 1), trail.batchAt(slot), address);
    }
  }

  void recoverSlot(long slot, Digest previous, Digest batch, long address) {
    Shelf.Item item = shelf.find(slot, batch);
    if (item == null) {
      // Its batch was in a segment that has been dropped, so this slot was no longer needed.
      moveTo(slot, Position.extend(previous, batch));
    } else {
      add(item, previous, address);
    }
  }

  /** Frees the batches up to a slot from memory. */
  void uncache(long slot) {
    uncache(cache.headMap(slot, true));
  }

  private void uncache(Map<Long, Batch> batches) {
    batches.values().forEach(batch -> cachedBytes -= batch.size());
    batches.clear();
  }

  /** Forgets the oldest slots, as long as a test lets them go. */
  void trim(LongPredicate mayGo) {
    while (start < end && mayGo.test(start + 1)) {
      startHistory = requireNonNull(entries.remove(++start)).history();
    }
    shelf.dropUpTo(start);
  }

  private void add(Shelf.Item item, Digest previous, long address) {
    moveTo(item.slot() - 1, previous);
    long total = (start == end ? 0 : entry(end).total()) + item.bytes();
    end = item.slot();
    entries.put(
        end, new Entry(end, Position.extend(previous, item.digest()), item, address, total));
  }
}
