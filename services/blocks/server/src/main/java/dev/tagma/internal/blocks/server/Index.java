package dev.tagma.internal.blocks.server;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.LongPredicate;
import java.util.stream.Stream;

/** An ordered map whose changes are seen at once, and reach the disk together. */
final class Index {
  /** What a key is for. Its first byte says so. */
  enum Section {
    HEAD('h'),
    DOSSIERS('d'),
    PIECES('p'),
    FREE_SLOTS('f'),
    SLOT_COUNT('n'),
    TALLY('t');

    private final char prefix;

    Section(char prefix) {
      this.prefix = prefix;
    }

    Bytes key(Encodable... parts) {
      Encoder out = new Encoder().tag(prefix);
      Stream.of(parts).forEach(out::value);
      return out.toBytes();
    }
  }

  private final Store store;
  private final Map<Bytes, Optional<Bytes>> changes = new HashMap<>();

  Index(Store store) {
    this.store = store;
  }

  <T> Optional<T> get(Bytes key, Function<Decoder, T> reader) {
    Optional<Bytes> changed = changes.get(key);
    return (changed == null ? store.get(key) : changed)
        .map(value -> StateDamage.decode("an entry", value, reader));
  }

  void put(Bytes key, Encodable value) {
    changes.put(key, Optional.of(Bytes.of(value.encode())));
  }

  void delete(Bytes key) {
    changes.put(key, Optional.empty());
  }

  /**
   * Shows a visitor the numbers that end the keys which differ from one only there, from that one
   * on, until it returns false. It sees only what has been synced.
   */
  void scan(Bytes from, LongPredicate visitor) {
    Bytes prefix = from.slice(0, from.size() - Long.BYTES);
    try (Store.Pinned pinned = store.pin()) {
      pinned.scan(
          from,
          0,
          (key, value) ->
              key.startsWith(prefix) && visitor.test(key.asByteBuffer().getLong(prefix.size())));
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
