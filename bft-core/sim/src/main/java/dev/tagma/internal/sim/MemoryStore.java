package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A store in memory. Like RocksDB's, its readers scan the map as it was when they first did. */
public final class MemoryStore implements Store {
  private final Fuse fuse;
  private NavigableMap<Bytes, Bytes> entries = new TreeMap<>();

  public MemoryStore(Fuse fuse) {
    this.fuse = fuse;
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    return Optional.ofNullable(entries.get(key));
  }

  @Override
  public Reader reader() {
    return new Reader() {
      private @Nullable NavigableMap<Bytes, Bytes> scanned;

      @Override
      public @Nullable Bytes get(Bytes key) {
        return entries.get(key);
      }

      @Override
      public Map.@Nullable Entry<Bytes, Bytes> ceiling(Bytes from, Bytes prefix) {
        if (scanned == null) {
          scanned = entries;
        }
        Map.Entry<Bytes, Bytes> entry = scanned.ceilingEntry(from);
        return entry != null && entry.getKey().startsWith(prefix) ? entry : null;
      }

      @Override
      public void close() {}
    };
  }

  @Override
  public void write(List<Writes> writes) {
    fuse.step();
    NavigableMap<Bytes, Bytes> next = new TreeMap<>(entries);
    writes.forEach(part ->
        part.forEach((key, value) -> next.compute(key, (unused, old) -> value.orElse(null))));
    entries = next;
    fuse.step();
  }
}
