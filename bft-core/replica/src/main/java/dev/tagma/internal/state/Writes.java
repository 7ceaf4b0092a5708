package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Puts and deletes, in the order of their keys. An empty value stands for a delete. */
public final class Writes {
  private final NavigableMap<Bytes, Optional<Bytes>> changes = new TreeMap<>();

  /** Returns what a write is taken to cost in memory. */
  public static int cost(Bytes key, Optional<Bytes> value) {
    return Limits.WRITE_OVERHEAD_BYTES + key.size() + value.orElse(Bytes.EMPTY).size();
  }

  public void set(Bytes key, Optional<Bytes> value) {
    changes.put(key, value);
  }

  public void put(Bytes key, Bytes value) {
    set(key, Optional.of(value));
  }

  public void delete(Bytes key) {
    set(key, Optional.empty());
  }

  public void forEach(BiConsumer<Bytes, Optional<Bytes>> action) {
    changes.forEach(action);
  }

  /** Returns a map as these writes, and any later ones, leave it. */
  public View over(View below) {
    return new View() {
      @Override
      public @Nullable Bytes get(Bytes key) {
        Optional<Bytes> written = changes.get(key);
        return written == null ? below.get(key) : written.orElse(null);
      }

      @Override
      public Map.@Nullable Entry<Bytes, Bytes> ceiling(Bytes from, Bytes prefix) {
        Map.Entry<Bytes, Bytes> old = below.ceiling(from, prefix);
        for (Map.Entry<Bytes, Optional<Bytes>> change :
            changes.tailMap(from, true).entrySet()) {
          Bytes key = change.getKey();
          if (!key.startsWith(prefix) || (old != null && old.getKey().compareTo(key) < 0)) {
            break;
          }
          if (change.getValue().isPresent()) {
            return Map.entry(key, change.getValue().get());
          }
          if (old != null && old.getKey().equals(key)) {
            old = below.ceiling(Keyspace.after(key), prefix);
          }
        }
        return old;
      }
    };
  }
}
