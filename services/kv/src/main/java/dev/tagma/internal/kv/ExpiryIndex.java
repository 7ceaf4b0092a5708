package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.builtin.BuiltInState;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.SharedBytes;
import java.util.Iterator;
import java.util.Map;
import java.util.function.Consumer;
import java.util.zip.CRC32C;

/**
 * The index of the key-value store's keys that have an expiry.
 *
 * <pre>
 * state key        state value   purpose
 * 'x' expiry key   (empty)       one key that expires; the soonest comes first
 * 's'              a mark        see {@link ExpiryMark}
 * 'g' two bytes    number        how many keys in the index are in this group
 * </pre>
 *
 * <p>A key's <i>group</i> is 16 bits of its hash. If the group has no entry, the key has no expiry,
 * and can be overwritten without reading its old value.
 */
public final class ExpiryIndex {
  private static final Bytes PREFIX = Bytes.utf8("x");
  private static final Bytes GROUP_PREFIX = Bytes.utf8("g");

  /** The keys that are read to look for expired entries. */
  static final Footprint SWEEP_FOOTPRINT =
      Footprint.nothing().reading(ExpiryMark.KEY).readingPrefix(PREFIX);

  /** In execution version 1, a command that sets no expiry sweeps one time in this many. */
  private static final int SWEEP_ONE_IN = 32;

  private static final int SWEEP_BASE_ENTRIES = 64;
  private static final int SWEEP_MAX_ENTRIES = 256;

  /**
   * An entry of the index. Its {@code sortKey} is the expiry in 8 bytes followed by the key, so
   * that the index sorts by expiry.
   */
  public record Entry(Bytes sortKey) {
    public long expiry() {
      return new Decoder(sortKey).fixed64();
    }

    Bytes key() {
      return sortKey.slice(Long.BYTES, sortKey.size());
    }
  }

  private ExpiryIndex() {}

  /**
   * Iterates over the index, soonest expiry first. It starts at the sort key {@code from}, or at
   * the beginning if {@code from} is empty.
   */
  public static Iterator<Entry> entries(State state, Bytes from) {
    return entriesFrom(
        state,
        from.isEmpty()
            ? indexKey(ExpiryMark.read(state).expiry(), Bytes.EMPTY)
            : PREFIX.concat(from));
  }

  /** Returns whether the state follows the rules by which the mark tracks the next expiry. */
  static boolean tracksNextExpiry(State state) {
    return state instanceof BuiltInState builtIn && builtIn.rules().tracksNextExpiry();
  }

  /** Returns whether a key is certain to have no expiry. It reads nothing in version 1. */
  static boolean excludes(State state, Bytes key) {
    if (!tracksNextExpiry(state)) {
      return false;
    }
    ExpiryMark mark = ExpiryMark.read(state);
    return mark.equals(ExpiryMark.EMPTY_INDEX)
        || (mark.countsGroups() && !((BuiltInState) state).contains(groupKey(key)));
  }

  /** Returns the key that {@link #excludes} may read, besides the mark. */
  static Bytes groupKey(Bytes key) {
    CRC32C hash = new CRC32C();
    hash.update(SharedBytes.array(key));
    return new Encoder(3)
        .raw(GROUP_PREFIX)
        .tag((int) hash.getValue() >> 8)
        .tag((int) hash.getValue())
        .toBytes();
  }

  /**
   * Changes a key's expiry in the index, where 0 means that the key is not indexed.
   *
   * @param writeEntry writes the key's entry. It runs between the index's own writes, because their
   *     order shows in the error of a command that writes too much, which a replay must repeat
   */
  static void move(Transaction tx, Bytes key, long from, long to, Runnable writeEntry) {
    if (from != 0) {
      tx.delete(indexKey(from, key));
    }
    writeEntry.run();
    if (to != 0) {
      tx.put(indexKey(to, key), Bytes.EMPTY);
    }
    if (from == to || !tracksNextExpiry(tx)) {
      return;
    }
    ExpiryMark mark = ExpiryMark.read(tx);
    if (to != 0 && mark.at(to).expiry() < mark.expiry()) {
      mark.at(to).write(tx);
    }
    if (mark.countsGroups() && (from == 0 || to == 0)) {
      countInGroup(tx, key, from == 0 ? 1 : -1);
    }
  }

  /**
   * Removes some expired keys from the index, and passes each to {@code deleteEntry}. It removes at
   * most min(64 + expiriesSet, 256): 65 after one put with a time to live.
   */
  static void sweep(Transaction tx, long expiriesSet, Consumer<Bytes> deleteEntry) {
    long limit = Math.min(SWEEP_BASE_ENTRIES + expiriesSet, SWEEP_MAX_ENTRIES);
    if (tracksNextExpiry(tx)) {
      sweepIfDue(tx, limit, deleteEntry);
    } else if (expiriesSet > 0 || tx.random().nextInt(SWEEP_ONE_IN) == 0) {
      sweepAsVersion1(tx, limit, deleteEntry);
    }
  }

  private static void sweepIfDue(Transaction tx, long limit, Consumer<Bytes> deleteEntry) {
    long now = tx.time().toEpochMilli();
    ExpiryMark mark = ExpiryMark.read(tx);
    if (mark.expiry() > now) {
      return;
    }
    Iterator<Entry> index = entriesFrom(tx, indexKey(mark.expiry(), Bytes.EMPTY));
    for (int deleted = 0; index.hasNext(); deleted++) {
      Entry next = index.next();
      if (deleted == limit || next.expiry() > now) {
        mark.at(next.expiry()).write(tx);
        return;
      }
      tx.delete(PREFIX.concat(next.sortKey()));
      if (mark.countsGroups()) {
        countInGroup(tx, next.key(), -1);
      }
      deleteEntry.accept(next.key());
    }
    ExpiryMark.EMPTY_INDEX.write(tx);
  }

  private static void sweepAsVersion1(Transaction tx, long limit, Consumer<Bytes> deleteEntry) {
    long now = tx.time().toEpochMilli();
    ExpiryMark mark = ExpiryMark.read(tx);
    long sweptUntil = mark.expiry();
    if (sweptUntil > now || mark.kind() != ExpiryMark.Kind.SWEPT) {
      // This command may have indexed a key before the mark, or without counting it in its group.
      // That happens after an admin has set the agreed time back, or a user's service has taken
      // over the built-in one's data. Start again from the beginning of the index.
      sweptUntil = 0;
      new ExpiryMark(sweptUntil, ExpiryMark.Kind.SWEPT).write(tx);
    }
    int deleted = 0;
    for (Iterator<Entry> index = entriesFrom(tx, indexKey(sweptUntil, Bytes.EMPTY));
        deleted < limit && index.hasNext(); ) {
      Entry next = index.next();
      if (next.expiry() > now) {
        break;
      }
      tx.delete(PREFIX.concat(next.sortKey()));
      deleteEntry.accept(next.key());
      sweptUntil = next.expiry();
      deleted++;
    }
    if (deleted > 0) {
      new ExpiryMark(sweptUntil, ExpiryMark.Kind.SWEPT).write(tx);
    }
  }

  private static void countInGroup(Transaction tx, Bytes key, int change) {
    Bytes group = groupKey(key);
    long count = KvTable.readNumber(tx, group) + change;
    if (count == 0) {
      tx.delete(group);
    } else {
      KvTable.writeNumber(tx, group, count);
    }
  }

  private static Iterator<Entry> entriesFrom(State state, Bytes start) {
    Iterator<Map.Entry<Bytes, Bytes>> entries = state.scan(PREFIX, start).iterator();
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return entries.hasNext();
      }

      @Override
      public Entry next() {
        Bytes indexed = entries.next().getKey();
        return new Entry(indexed.slice(PREFIX.size(), indexed.size()));
      }
    };
  }

  private static Bytes indexKey(long expiry, Bytes key) {
    return new Encoder(PREFIX.size() + Long.BYTES + key.size())
        .raw(PREFIX)
        .fixed64(expiry)
        .raw(key)
        .toBytes();
  }
}
