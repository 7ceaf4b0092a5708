package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.builtin.BuiltInState;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.codec.SharedBytes;
import java.util.Map;
import java.util.Optional;

/**
 * The layout of the key-value service's entries in the replicated state, and the operations that
 * keep that layout consistent.
 *
 * <pre>
 * state key        state value               purpose
 * 'd' key          format, expiry, value     an entry; an expiry of 0 means never
 * 'n' byte         number                    how many entries' keys hash to that byte
 * </pre>
 *
 * <p>The entries that expire are also in the {@link ExpiryIndex}. An expired entry is invisible at
 * once, but stays stored and counted until a later {@link #sweep} deletes it.
 */
public final class KvTable {
  private static final int FORMAT = 1;
  private static final Bytes DATA_PREFIX = Bytes.utf8("d");
  private static final Bytes COUNT_PREFIX = Bytes.utf8("n");

  /**
   * The keys that {@link #sweep} reads to look for expired entries, which every command must
   * therefore declare. Deleting such an entry writes keys outside this footprint, so that command
   * is then run again with no other command in parallel.
   */
  public static final Footprint SWEEP_FOOTPRINT = ExpiryIndex.SWEEP_FOOTPRINT;

  /** A stored value with its expiry, in milliseconds since 1970. An expiry of 0 means never. */
  public record Item(Bytes value, long expiry) {
    public static Item decode(Bytes stored) {
      Decoder in = new Decoder(stored);
      MalformedException.require(in.tag() == FORMAT, "an entry has an unknown format");
      long expiry = in.number();
      return new Item(in.raw(in.remaining()), expiry);
    }

    Bytes encode() {
      return new Encoder(1 + Encoder.sizeOf(expiry) + value.size())
          .tag(FORMAT)
          .number(expiry)
          .raw(SharedBytes.array(value), 0, value.size())
          .toBytes();
    }

    /**
     * Returns whether the entry has not expired. It reads the agreed time only if the entry has an
     * expiry, because a query that reads the time must be ordered, and cannot be a one-round read.
     */
    public boolean isLive(State state) {
      return expiry == 0 || expiry > state.time().toEpochMilli();
    }
  }

  private KvTable() {}

  /**
   * Returns a footprint extended by the read or write of one entry. It does not include writes to
   * the expiry index, so it is not enough for a command that changes the entry's expiry.
   */
  public static Footprint addToFootprint(Footprint footprint, Bytes key, boolean writes) {
    return writes
        ? footprint
            .writing(DATA_PREFIX.concat(key))
            .writing(counterKeyOf(key))
            .reading(ExpiryIndex.groupKey(key))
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
   * Stores an entry, and updates the expiry index and the count. The entry's expiry must be 0 or in
   * the future.
   */
  public static void put(Transaction tx, Bytes key, Item item) {
    Bytes dataKey = DATA_PREFIX.concat(key);
    boolean existed;
    long oldExpiry;
    if (ExpiryIndex.excludes(tx, key)) {
      existed = ((BuiltInState) tx).contains(dataKey);
      oldExpiry = 0;
    } else {
      Optional<Item> old = getIncludingExpired(tx, key);
      existed = old.isPresent();
      oldExpiry = existed ? old.get().expiry() : 0;
    }
    ExpiryIndex.move(tx, key, oldExpiry, item.expiry(), () -> {
      if (!existed) {
        adjustCount(tx, key, 1);
      }
      tx.put(dataKey, item.encode());
    });
  }

  /** Returns whether {@link #put} must read a key's old entry, which may have an expiry. */
  public static boolean putReadsOldEntry(State state, Bytes key) {
    return !ExpiryIndex.excludes(state, key);
  }

  public static void delete(Transaction tx, Bytes key) {
    getIncludingExpired(tx, key)
        .ifPresent(
            old -> ExpiryIndex.move(tx, key, old.expiry(), 0, () -> deleteUnindexed(tx, key)));
  }

  /**
   * Deletes some expired entries. Every command calls this as its last step, with the number of
   * expiries that it has set.
   */
  public static void sweep(Transaction tx, long expiriesSet) {
    ExpiryIndex.sweep(tx, expiriesSet, key -> deleteUnindexed(tx, key));
  }

  private static void deleteUnindexed(Transaction tx, Bytes key) {
    tx.delete(DATA_PREFIX.concat(key));
    adjustCount(tx, key, -1);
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

  static long readNumber(State state, Bytes stateKey) {
    return state
        .get(stateKey)
        .map(stored -> Decoder.decode(stored, Decoder::number))
        .orElse(0L);
  }

  static void writeNumber(Transaction tx, Bytes stateKey, long number) {
    tx.put(stateKey, new Encoder(Long.BYTES).number(number).toBytes());
  }

  /** Returns a key's stored entry, even if it has expired. */
  public static Optional<Item> getIncludingExpired(State state, Bytes key) {
    return state.get(DATA_PREFIX.concat(key)).map(Item::decode);
  }
}
