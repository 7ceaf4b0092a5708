package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import java.util.Map;
import java.util.Optional;

/**
 * How entries lie in the state.
 *
 * <pre>
 * 'd' key         format, expiry or 0, value
 * 'x' expiry key  (empty)   the keys that expire, the soonest first
 * 's'             expiry    no key in 'x' expires before this
 * </pre>
 *
 * An expired entry is invisible at once, and is deleted by a later {@link #sweep}.
 */
final class Table {
  private static final int FORMAT = 1;
  private static final Bytes DATA = Bytes.utf8("d");
  private static final Bytes EXPIRIES = Bytes.utf8("x");
  private static final Bytes SWEPT = Bytes.utf8("s");

  /** A value, and when it expires in milliseconds since 1970, or 0 for never. */
  record Item(Bytes value, long expiry) {
    static Item decode(Bytes stored) {
      Decoder in = new Decoder(stored.toByteArray());
      MalformedException.require(in.tag() == FORMAT, "an entry has an unknown format");
      long expiry = in.number();
      return new Item(in.raw(in.remaining()), expiry);
    }

    /** Asks for the time only if it matters, since asking makes a query take the ordered path. */
    boolean isLive(State state) {
      return expiry == 0 || expiry > state.time().toEpochMilli();
    }
  }

  private Table() {}

  static Optional<Item> get(State state, Bytes key) {
    return stored(state, key).filter(item -> item.isLive(state));
  }

  /** Returns the entries with a prefix from a key on, the expired ones too. */
  static Iterable<Map.Entry<Bytes, Bytes>> scan(State state, Bytes prefix, Bytes from) {
    return state.scan(DATA.concat(prefix), DATA.concat(from));
  }

  static Bytes keyOf(Map.Entry<Bytes, Bytes> scanned) {
    return scanned.getKey().slice(DATA.size(), scanned.getKey().size());
  }

  static void put(Transaction tx, Bytes key, Item item) {
    unindex(tx, key);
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

  static void delete(Transaction tx, Bytes key) {
    unindex(tx, key);
    tx.delete(DATA.concat(key));
  }

  /** Deletes up to so many expired entries. */
  static void sweep(Transaction tx, int limit) {
    long now = tx.time().toEpochMilli();
    // Starting where the last sweep ended saves stepping over all that it deleted.
    long swept =
        tx.get(SWEPT).map(stored -> Decoder.decode(stored, Decoder::number)).orElse(0L);
    int deleted = 0;
    for (Map.Entry<Bytes, Bytes> entry : tx.scan(EXPIRIES, indexKey(swept, Bytes.EMPTY))) {
      Decoder in = new Decoder(entry.getKey().toByteArray());
      in.skip(EXPIRIES.size());
      long expiry = in.fixed64();
      if (expiry > now || deleted == limit) {
        break;
      }
      tx.delete(entry.getKey());
      tx.delete(DATA.concat(in.raw(in.remaining())));
      swept = expiry;
      deleted++;
    }
    if (deleted > 0) {
      tx.put(SWEPT, new Encoder().number(swept).toBytes());
    }
  }

  private static void unindex(Transaction tx, Bytes key) {
    stored(tx, key)
        .filter(old -> old.expiry() != 0)
        .ifPresent(old -> tx.delete(indexKey(old.expiry(), key)));
  }

  private static Optional<Item> stored(State state, Bytes key) {
    return state.get(DATA.concat(key)).map(Item::decode);
  }

  private static Bytes indexKey(long expiry, Bytes key) {
    return new Encoder().raw(EXPIRIES).fixed64(expiry).raw(key).toBytes();
  }
}
