package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.kv.Table;
import java.util.Optional;

/**
 * The keys as one request sees them. It counts the request's work, since a few bytes of commands
 * can ask for gigabytes to be read, and every replica would stand still meanwhile.
 */
final class Database {
  /** A unit of work is a byte read, or a step of matching a pattern. */
  static final long MAX_WORK = 64L << 20;

  private static final int WORK_OF_A_READ = 128;

  private final State state;
  private long work;
  private int expiriesSet;

  /** Takes a {@link Transaction}, if anything is to be written. */
  Database(State state) {
    this.state = state;
  }

  State state() {
    return state;
  }

  long now() {
    return state.time().toEpochMilli();
  }

  Optional<Table.Item> get(Bytes key) {
    Optional<Table.Item> stored = Table.stored(state, key);
    chargeRead(key, stored.map(Table.Item::value).orElse(Bytes.EMPTY));
    return stored.filter(item -> item.isLive(state));
  }

  Optional<Bytes> value(Bytes key) {
    return get(key).map(Table.Item::value);
  }

  boolean has(Bytes key) {
    return get(key).isPresent();
  }

  /** Sets a key that {@link #get} has been charged for, since replacing reads it again. */
  void put(Bytes key, Bytes value, long expiry) {
    if (expiry != 0 && expiry <= now()) {
      Table.delete((Transaction) state, key);
      return;
    }
    Table.put((Transaction) state, key, new Table.Item(value, expiry));
    expiriesSet += expiry == 0 ? 0 : 1;
  }

  /** Sets a key whatever it held. */
  void replace(Bytes key, Bytes value, long expiry) {
    get(key);
    put(key, value, expiry);
  }

  Optional<Bytes> remove(Bytes key) {
    Optional<Bytes> old = value(key);
    if (old.isPresent()) {
      Table.delete((Transaction) state, key);
    }
    return old;
  }

  int expiriesSet() {
    return expiriesSet;
  }

  long work() {
    return work;
  }

  void chargeRead(Bytes key, Bytes value) {
    charge((long) WORK_OF_A_READ + key.size() + value.size());
  }

  /** Fails the whole request at the limit. */
  void charge(long units) {
    work += units;
    if (work > MAX_WORK) {
      throw new IllegalArgumentException(
          "one command or block may read " + MAX_WORK + " bytes; touch fewer large values at once");
    }
  }
}
