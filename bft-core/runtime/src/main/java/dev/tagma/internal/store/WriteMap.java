package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The map behind {@link Writes}, from each key to its new value or to an empty one for a delete.
 */
interface WriteMap {
  /** Returns a key's write, or null if the key has not been written. */
  @Nullable
  StoreWrite get(Bytes key);

  void put(Bytes key, Optional<Bytes> value);

  /**
   * Returns the writes with keys from {@code from} up to, but without, {@code end}, in key order.
   */
  Iterator<? extends Map.Entry<Bytes, Optional<Bytes>>> range(Bytes from, Bytes end);

  /** Visits all writes in key order. */
  void forEach(BiConsumer<Bytes, Optional<Bytes>> action);
}
