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
 * How entries lie in the state.
 *
 * <pre>
 * 'd' key         format, expiry or 0, value
 * 'x' expiry key  (empty)   the keys that expire, the soonest first
 * 's'             expiry    no key in 'x' expires before this
 * 'n' byte        number    how many keys 'd' has with that hash, the expired ones too
 * </pre>
 *
 * An expired entry is invisible at once, and is deleted by a later {@link #sweep}.
 */
public final class Table {
  private static final int FORMAT = 1;
  private static final Bytes DATA = Bytes.utf8("d");
  private static final Bytes EXPIRIES = Bytes.utf8("x");
  private static final Bytes SWEPT = Bytes.utf8("s");
  private static final Bytes COUNTS = Bytes.utf8("n");

  /** What any command may use, as long as its sweep finds nothing to delete. */
  public static final Footprint SWEEP = Footprint.nothing().reading(SWEPT).readingPrefix(EXPIRIES);

  /** One command in this many sweeps, and so does each that sets an expiry. */
  private static final int SWEEP_ONE_IN = 32;

  private static final int SWEPT_ENTRIES = 64;
  private static final int SWEPT_ENTRIES_AT_MOST = 256;

  /** A value, and when it expires in milliseconds since 1970, or 0 for never. */
  public record Item(Bytes value, long expiry) {
    public static Item decode(Bytes stored) {
      Decoder in = new Decoder(stored.toByteArray());
      MalformedException.require(in.tag() == FORMAT, "an entry has an unknown format");
      long expiry = in.number();
      return new Item(in.raw(in.remaining()), expiry);
    }

    /** Asks for the time only if it matters, since asking makes a query take the ordered path. */
    public boolean isLive(State state) {
      return expiry == 0 || expiry > state.time().toEpochMilli();
    }
  }

  /** A key that expires, by its place in the order of expiry. */
  public record Expiring(Bytes place) {
    public long expiry() {
      return new Decoder(place.toByteArray()).fixed64();
    }

    Bytes key() {
      return place.slice(Long.BYTES, place.size());
    }
  }

  private Table() {}

  /**
   * Adds the use of an entry to a footprint. That is too little to change when an entry expires.
   */
  public static Footprint using(Footprint others, Bytes key, boolean writes) {
    return writes
        ? others.writing(DATA.concat(key)).writing(countOf(key))
        : others.reading(DATA.concat(key));
  }

  static Optional<Item> get(State state, Bytes key) {
    return stored(state, key).filter(item -> item.isLive(state));
  }

  /** Returns the entries with a prefix from a key on, the expired ones too. */
  public static Iterable<Map.Entry<Bytes, Bytes>> scan(State state, Bytes prefix, Bytes from) {
    return state.scan(DATA.concat(prefix), DATA.concat(from));
  }

  public static Bytes keyOf(Map.Entry<Bytes, Bytes> scanned) {
    return scanned.getKey().slice(DATA.size(), scanned.getKey().size());
  }

  /** Returns how many entries there are, the expired ones too. */
  public static long count(State state) {
    long count = 0;
    for (Map.Entry<Bytes, Bytes> share : state.scan(COUNTS)) {
      count += Decoder.decode(share.getValue(), Decoder::number);
    }
    return count;
  }

  /** Returns the keys that expire, the soonest first, from a place on or else from the start. */
  public static Iterator<Expiring> expiring(State state, Bytes from) {
    // Starting where the last sweep ended saves stepping over all that it deleted.
    return expiringFrom(
        state,
        from.isEmpty() ? indexKey(number(state, SWEPT), Bytes.EMPTY) : EXPIRIES.concat(from));
  }

  private static Iterator<Expiring> expiringFrom(State state, Bytes start) {
    Iterator<Map.Entry<Bytes, Bytes>> entries = state.scan(EXPIRIES, start).iterator();
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return entries.hasNext();
      }

      @Override
      public Expiring next() {
        Bytes indexed = entries.next().getKey();
        return new Expiring(indexed.slice(EXPIRIES.size(), indexed.size()));
      }
    };
  }

  /** Sets an entry, whose expiry must be 0 or still to come. */
  public static void put(Transaction tx, Bytes key, Item item) {
    if (!unindex(tx, key)) {
      recount(tx, key, 1);
    }
    tx.put(
        DATA.concat(key),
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
    if (unindex(tx, key)) {
      tx.delete(DATA.concat(key));
      recount(tx, key, -1);
    }
  }

  /** Ends a command that set so many expiries, by deleting some expired entries now and then. */
  public static void sweep(Transaction tx, long expiriesSet) {
    if (expiriesSet == 0 && tx.random().nextInt(SWEEP_ONE_IN) != 0) {
      return;
    }
    long limit = Math.min(SWEPT_ENTRIES + expiriesSet, SWEPT_ENTRIES_AT_MOST);
    long now = tx.time().toEpochMilli();
    long swept = number(tx, SWEPT);
    if (swept > now) {
      // An admin has set the time back, so keys may now expire before the last sweep's end.
      swept = 0;
      setNumber(tx, SWEPT, swept);
    }
    int deleted = 0;
    for (Iterator<Expiring> all = expiringFrom(tx, indexKey(swept, Bytes.EMPTY));
        deleted < limit && all.hasNext(); ) {
      Expiring next = all.next();
      if (next.expiry() > now) {
        break;
      }
      tx.delete(EXPIRIES.concat(next.place()));
      tx.delete(DATA.concat(next.key()));
      recount(tx, next.key(), -1);
      swept = next.expiry();
      deleted++;
    }
    if (deleted > 0) {
      setNumber(tx, SWEPT, swept);
    }
  }

  /** Takes a key out of the order of expiry, and returns whether it has an entry. */
  private static boolean unindex(Transaction tx, Bytes key) {
    Optional<Item> stored = stored(tx, key);
    stored
        .filter(old -> old.expiry() != 0)
        .ifPresent(old -> tx.delete(indexKey(old.expiry(), key)));
    return stored.isPresent();
  }

  private static void recount(Transaction tx, Bytes key, int change) {
    Bytes name = countOf(key);
    setNumber(tx, name, number(tx, name) + change);
  }

  /** The count is spread over 256 keys, since one would make every put wait for the last. */
  private static Bytes countOf(Bytes key) {
    return COUNTS.concat(Bytes.of(new byte[] {(byte) key.hashCode()}));
  }

  private static long number(State state, Bytes name) {
    return state
        .get(name)
        .map(stored -> Decoder.decode(stored, Decoder::number))
        .orElse(0L);
  }

  private static void setNumber(Transaction tx, Bytes name, long number) {
    tx.put(name, new Encoder(Long.BYTES).number(number).toBytes());
  }

  /** Returns an entry, also if it has expired. */
  public static Optional<Item> stored(State state, Bytes key) {
    return state.get(DATA.concat(key)).map(Item::decode);
  }

  private static Bytes indexKey(long expiry, Bytes key) {
    return new Encoder().raw(EXPIRIES).fixed64(expiry).raw(key).toBytes();
  }
}
