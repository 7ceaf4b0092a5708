package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;

/**
 * The layout of the key-value service's entries in the replicated state, and the operations that
 * keep that layout consistent.
 *
 * <pre>
 * state key        state value               purpose
 * 'd' key          format, expiry, value     an entry; an expiry of 0 means never
 * 'x' expiry key   (empty)                   the expiry index, soonest first
 * 's'              expiry                    no key in the index expires before this
 * 'n' byte         number                    how many entries' keys hash to that byte
 * </pre>
 *
 * <p>An expired entry is invisible at once, but stays stored and counted until a later
 * {@link #sweep} deletes it.
 */
public final class KvTable {
  private static final int FORMAT = 1;
  private static final Bytes DATA_PREFIX = Bytes.utf8("d");
  private static final Bytes EXPIRY_INDEX_PREFIX = Bytes.utf8("x");
  private static final Bytes SWEPT_UNTIL_KEY = Bytes.utf8("s");
  private static final Bytes COUNT_PREFIX = Bytes.utf8("n");

  /**
   * The keys that {@link #sweep} reads to look for expired entries, which every command must
   * therefore declare. Deleting such an entry writes keys outside this footprint, so that command
   * is then run again with no other command in parallel.
   */
  public static final Footprint SWEEP_FOOTPRINT =
      Footprint.nothing().reading(SWEPT_UNTIL_KEY).readingPrefix(EXPIRY_INDEX_PREFIX);

  /**
   * A command that sets no expiry sweeps with a probability of one in this number. A command that
   * sets an expiry always sweeps.
   */
  private static final int SWEEP_ONE_IN = 32;

  private static final int SWEEP_BASE_ENTRIES = 64;
  private static final int SWEEP_MAX_ENTRIES = 256;

  /** A stored value with its expiry, in milliseconds since 1970. An expiry of 0 means never. */
  public record Item(Bytes value, long expiry) {
    public static Item decode(Bytes stored) {
      Decoder in = new Decoder(stored);
      MalformedException.require(in.tag() == FORMAT, "an entry has an unknown format");
      long expiry = in.number();
      return new Item(in.raw(in.remaining()), expiry);
    }

    /**
     * Returns whether the entry has not expired. It reads the agreed time only if the entry has an
     * expiry, because a query that reads the time must be ordered, and cannot be a one-round read.
     */
    public boolean isLive(State state) {
      return expiry == 0 || expiry > state.time().toEpochMilli();
    }
  }

  /**
   * An entry of the expiry index. Its {@code sortKey} is the expiry in 8 bytes followed by the key,
   * so that the index sorts by expiry.
   */
  public record ExpiryIndexEntry(Bytes sortKey) {
    public long expiry() {
      return new Decoder(sortKey).fixed64();
    }

    Bytes key() {
      return sortKey.slice(Long.BYTES, sortKey.size());
    }
  }

  private KvTable() {}

  /**
   * Returns a footprint extended by the read or write of one entry. It does not include writes to
   * the expiry index, so it is not enough for a command that changes the entry's expiry.
   */
  public static Footprint addToFootprint(Footprint footprint, Bytes key, boolean writes) {
    return writes
        ? footprint.writing(DATA_PREFIX.concat(key)).writing(counterKeyOf(key))
        : footprint.reading(DATA_PREFIX.concat(key));
  }

  /** Returns a key's entry, or empty if the key is missing or has expired. */
  static Optional<Item> get(State state, Bytes key) {
    return getIncludingExpired(state, key).filter(item -> item.isLive(state));
  }

  /**
   * Returns the stored entries whose keys begin with {@code prefix} and are not below {@code from},
   * including expired entries. Decode each with {@link #keyOf} and {@link Item#decode}.
   */
  static Iterable<Map.Entry<Bytes, Bytes>> scan(State state, Bytes prefix, Bytes from) {
    return state.scan(DATA_PREFIX.concat(prefix), DATA_PREFIX.concat(from));
  }

  /** Returns the user's key of an entry that {@link #scan} has returned. */
  public static Bytes keyOf(Map.Entry<Bytes, Bytes> scanned) {
    return scanned.getKey().slice(DATA_PREFIX.size(), scanned.getKey().size());
  }

  /** Returns the number of stored entries, including expired entries that are not yet swept. */
  public static long count(State state) {
    long count = 0;
    for (Map.Entry<Bytes, Bytes> counter : state.scan(COUNT_PREFIX)) {
      count += Decoder.decode(counter.getValue(), Decoder::number);
    }
    return count;
  }

  /**
   * Iterates over the expiry index, soonest expiry first. It starts at the sort key {@code from},
   * or at the beginning if {@code from} is empty.
   */
  public static Iterator<ExpiryIndexEntry> expiryIndex(State state, Bytes from) {
    // The index is empty before the point where the last sweep ended. Starting there saves the
    // storage engine from stepping over all the keys that sweeps have deleted.
    return expiryIndexFrom(
        state,
        from.isEmpty()
            ? indexKey(readNumber(state, SWEPT_UNTIL_KEY), Bytes.EMPTY)
            : EXPIRY_INDEX_PREFIX.concat(from));
  }

  private static Iterator<ExpiryIndexEntry> expiryIndexFrom(State state, Bytes start) {
    Iterator<Map.Entry<Bytes, Bytes>> entries =
        state.scan(EXPIRY_INDEX_PREFIX, start).iterator();
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return entries.hasNext();
      }

      @Override
      public ExpiryIndexEntry next() {
        Bytes indexed = entries.next().getKey();
        return new ExpiryIndexEntry(indexed.slice(EXPIRY_INDEX_PREFIX.size(), indexed.size()));
      }
    };
  }

  /**
   * Stores an entry, and updates the expiry index and the count. The entry's expiry must be 0 or in
   * the future.
   */
  public static void put(Transaction tx, Bytes key, Item item) {
    if (!removeFromExpiryIndex(tx, key)) {
      adjustCount(tx, key, 1);
    }
    tx.put(
        DATA_PREFIX.concat(key),
        new Encoder(item.value().size() + 16)
            .tag(FORMAT)
            .number(item.expiry())
            .raw(item.value())
            .toBytes());
    if (item.expiry() != 0) {
      tx.put(indexKey(item.expiry(), key), Bytes.EMPTY);
    }
  }

  public static void delete(Transaction tx, Bytes key) {
    if (removeFromExpiryIndex(tx, key)) {
      tx.delete(DATA_PREFIX.concat(key));
      adjustCount(tx, key, -1);
    }
  }

  /**
   * Deletes some expired entries. Every command calls this as its last step, with the number of
   * expiries that it has set.
   *
   * <p>A command that has set an expiry always sweeps, and any other does so one time in 32. A
   * sweep deletes at most min(64 + expiriesSet, 256) entries: 65 after one put with a time to live.
   */
  public static void sweep(Transaction tx, long expiriesSet) {
    if (expiriesSet == 0 && tx.random().nextInt(SWEEP_ONE_IN) != 0) {
      return;
    }
    long limit = Math.min(SWEEP_BASE_ENTRIES + expiriesSet, SWEEP_MAX_ENTRIES);
    long now = tx.time().toEpochMilli();
    long sweptUntil = readNumber(tx, SWEPT_UNTIL_KEY);
    if (sweptUntil > now) {
      // An admin has set the agreed time back, so new keys may expire before the point where the
      // last sweep ended. Start again from the beginning of the index.
      sweptUntil = 0;
      writeNumber(tx, SWEPT_UNTIL_KEY, sweptUntil);
    }
    int deleted = 0;
    for (Iterator<ExpiryIndexEntry> index = expiryIndexFrom(tx, indexKey(sweptUntil, Bytes.EMPTY));
        deleted < limit && index.hasNext(); ) {
      ExpiryIndexEntry next = index.next();
      if (next.expiry() > now) {
        break;
      }
      tx.delete(EXPIRY_INDEX_PREFIX.concat(next.sortKey()));
      tx.delete(DATA_PREFIX.concat(next.key()));
      adjustCount(tx, next.key(), -1);
      sweptUntil = next.expiry();
      deleted++;
    }
    if (deleted > 0) {
      writeNumber(tx, SWEPT_UNTIL_KEY, sweptUntil);
    }
  }

  /**
   * Removes a key from the expiry index, if it is in there. Returns whether the key has a stored
   * entry, expired or not.
   */
  private static boolean removeFromExpiryIndex(Transaction tx, Bytes key) {
    Optional<Item> stored = getIncludingExpired(tx, key);
    stored
        .filter(old -> old.expiry() != 0)
        .ifPresent(old -> tx.delete(indexKey(old.expiry(), key)));
    return stored.isPresent();
  }

  private static void adjustCount(Transaction tx, Bytes key, int change) {
    Bytes counterKey = counterKeyOf(key);
    writeNumber(tx, counterKey, readNumber(tx, counterKey) + change);
  }

  /**
   * Returns the state key of the counter that counts {@code key}. The count is spread over 256
   * counters, because with a single counter all puts would conflict and none could run in parallel.
   */
  private static Bytes counterKeyOf(Bytes key) {
    return COUNT_PREFIX.concat(Bytes.of(new byte[] {(byte) key.hashCode()}));
  }

  private static long readNumber(State state, Bytes stateKey) {
    return state
        .get(stateKey)
        .map(stored -> Decoder.decode(stored, Decoder::number))
        .orElse(0L);
  }

  private static void writeNumber(Transaction tx, Bytes stateKey, long number) {
    tx.put(stateKey, new Encoder(Long.BYTES).number(number).toBytes());
  }

  /** Returns a key's stored entry, even if it has expired. */
  public static Optional<Item> getIncludingExpired(State state, Bytes key) {
    return state.get(DATA_PREFIX.concat(key)).map(Item::decode);
  }

  private static Bytes indexKey(long expiry, Bytes key) {
    return new Encoder().raw(EXPIRY_INDEX_PREFIX).fixed64(expiry).raw(key).toBytes();
  }
}
