package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** A {@link WriteMap} that is always sorted. */
record SortedWriteMap(NavigableMap<Bytes, Optional<Bytes>> changes) implements WriteMap {
  @Override
  public @Nullable StoreWrite get(Bytes key) {
    Optional<Bytes> value = changes.get(key);
    return value == null ? null : StoreWrite.of(key, value.orElse(null));
  }

  @Override
  public void put(Bytes key, Optional<Bytes> value) {
    changes.put(key, value);
  }

  @Override
  public Iterator<Map.Entry<Bytes, Optional<Bytes>>> range(Bytes from, Bytes end) {
    return changes.subMap(from, end).entrySet().iterator();
  }

  @Override
  public void forEach(BiConsumer<Bytes, Optional<Bytes>> action) {
    changes.forEach(action);
  }
}
