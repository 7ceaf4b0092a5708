package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.Writes;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.stream.Stream;

/**
 * A block server's index: an ordered map whose changes are buffered in memory. A change is visible
 * to {@link #get} at once, and {@link #sync} writes all changes to disk atomically.
 */
final class BufferedIndex {
  /** The kinds of entry in the index. A key's first byte gives its kind. */
  enum KeyPrefix {
    /** The one entry that holds the format, the store's identity and the server's index. */
    HEADER('h'),
    /** The record of each block, by block id. */
    BLOCK_RECORDS('d'),
    /** The location and the proof of each stored fragment, by block id and version. */
    FRAGMENTS('p'),
    /** An empty entry for each free slot of the fragment file. */
    FREE_SLOTS('f'),
    /** The one entry that holds the number of slots in the fragment file. */
    SLOT_COUNT('n'),
    /** The one entry that holds the server's storage counters. */
    COUNTERS('t');

    private final char prefix;

    KeyPrefix(char prefix) {
      this.prefix = prefix;
    }

    Bytes key(Encodable... parts) {
      Encoder out = new Encoder().tag(prefix);
      Stream.of(parts).forEach(out::value);
      return out.toBytes();
    }
  }

  private final OrderedStore store;
  /** The changes since the last sync. An empty value is a deletion. */
  private final Map<Bytes, Optional<Bytes>> changes = new HashMap<>();

  BufferedIndex(OrderedStore store) {
    this.store = store;
  }

  <T> Optional<T> get(Bytes key, Function<Decoder, T> reader) {
    Optional<Bytes> changed = changes.get(key);
    return (changed == null ? store.get(key) : changed)
        .map(value -> StateDamageException.decode("an entry", value, reader));
  }

  void put(Bytes key, Encodable value) {
    changes.put(key, Optional.of(Bytes.of(value.encode())));
  }

  void delete(Bytes key) {
    changes.put(key, Optional.empty());
  }

  /**
   * Scans keys that consist of a common prefix and an 8-byte number, in order and starting at
   * {@code from}. It passes each key's number to {@code onNumber}, until that returns false or the
   * prefix changes. Changes that have not been synced are not seen.
   */
  void scan(Bytes from, LongPredicate onNumber) {
    Bytes prefix = from.slice(0, from.size() - Long.BYTES);
    try (OrderedStore.Pinned pinned = store.pin()) {
      pinned.scan(
          from,
          0,
          (key, value) ->
              key.startsWith(prefix) && onNumber.test(key.asByteBuffer().getLong(prefix.size())));
    }
  }

  boolean isDirty() {
    return !changes.isEmpty();
  }

  void sync() {
    if (isDirty()) {
      Writes writes = new Writes();
      changes.forEach(writes::set);
      store.write(List.of(writes));
      changes.clear();
    }
  }
}
