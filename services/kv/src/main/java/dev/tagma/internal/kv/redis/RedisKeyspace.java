package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.internal.kv.KeyAccess;
import dev.tagma.internal.kv.KvTable;
import java.util.Optional;

/**
 * The key-value store as one Redis request sees it, with a limit on the request's cost. Without
 * that limit, a few bytes of commands could ask for gigabytes to be read, and stall every replica
 * meanwhile.
 */
final class RedisKeyspace {
  /**
   * The maximum cost of one request. Each byte read costs 1, and so does each step of matching a
   * pattern.
   */
  static final long MAX_COST = 64L << 20;

  /** What reading a key costs in addition to the bytes of the key and its value. */
  private static final int COST_PER_READ = 128;

  private final State state;
  private final KeyAccess access;
  private long cost;
  private int expiriesSet;

  /** The state must be a {@link Transaction} if the request writes anything. */
  RedisKeyspace(State state) {
    this.state = state;
    access = new KeyAccess(state.client());
  }

  State state() {
    return state;
  }

  KeyAccess access() {
    return access;
  }

  long now() {
    return state.time().toEpochMilli();
  }

  /** Returns a key's entry unless it is missing or expired, and charges for the read. */
  Optional<KvTable.Item> get(Bytes key) {
    Optional<KvTable.Item> stored = KvTable.getIncludingExpired(state, key);
    chargeRead(key, stored.map(KvTable.Item::value).orElse(Bytes.EMPTY));
    return stored.filter(item -> item.isLive(state));
  }

  Optional<Bytes> value(Bytes key) {
    return get(key).map(KvTable.Item::value);
  }

  boolean has(Bytes key) {
    return get(key).isPresent();
  }

  /**
   * Sets a key, or deletes it if the expiry has already passed. This charges for no read, so a
   * caller that has not called {@link #get} for the key must use {@link #replace}.
   */
  void put(Bytes key, Bytes value, long expiry) {
    if (expiry != 0 && expiry <= now()) {
      KvTable.delete((Transaction) state, key);
      return;
    }
    KvTable.put((Transaction) state, key, new KvTable.Item(value, expiry));
    expiriesSet += expiry == 0 ? 0 : 1;
  }

  /** Sets a key that the caller has not read. It charges for the old entry if that must be read. */
  void replace(Bytes key, Bytes value, long expiry) {
    if (KvTable.putReadsOldEntry(state, key)) {
      get(key);
    }
    put(key, value, expiry);
  }

  /** Deletes a key, and returns the value that it had. */
  Optional<Bytes> remove(Bytes key) {
    Optional<Bytes> old = value(key);
    if (old.isPresent()) {
      KvTable.delete((Transaction) state, key);
    }
    return old;
  }

  int expiriesSet() {
    return expiriesSet;
  }

  long cost() {
    return cost;
  }

  void chargeRead(Bytes key, Bytes value) {
    charge((long) COST_PER_READ + key.size() + value.size());
  }

  /**
   * Adds to the request's cost. Past {@link #MAX_COST} it throws, which fails and undoes the whole
   * request, and not just the current command.
   */
  void charge(long units) {
    cost += units;
    if (cost > MAX_COST) {
      throw new IllegalArgumentException(
          "one command or block may read " + MAX_COST + " bytes; touch fewer large values at once");
    }
  }
}
