package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A store in memory. Like RocksDB's, its readers scan the map as it was when they first did. */
public final class MemoryStore implements Store {
  private final Fuse fuse;
  private NavigableMap<Bytes, Bytes> entries = new TreeMap<>();

  /** The keys whose reads fail their checksum. */
  private final Set<Bytes> rotten = new HashSet<>();

  private boolean full;

  public MemoryStore(Fuse fuse) {
    this.fuse = fuse;
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    return Optional.ofNullable(entries.get(checked(key)));
  }

  @Override
  public Pinned pin() {
    Map<Bytes, Bytes> then = entries;
    return new Pinned() {
      @Override
      public Optional<Bytes> get(Bytes key) {
        return Optional.ofNullable(then.get(checked(key)));
      }

      @Override
      public void close() {}
    };
  }

  /** Loses everything, as when an operator deletes a damaged store. */
  void wipe() {
    rotten.clear();
    entries = new TreeMap<>();
  }

  /** Damages a few entries, as a bad block does. */
  void rot(SplittableRandom random) {
    entries.keySet().stream().filter(key -> random.nextInt(8) == 0).forEach(rotten::add);
  }

  void setFull(boolean full) {
    this.full = full;
  }

  private Bytes checked(Bytes key) {
    if (!rotten.isEmpty() && rotten.contains(key)) {
      throw new StateDamage("a checksum is wrong");
    }
    return key;
  }

  @Override
  public Reader reader() {
    return new Reader() {
      private @Nullable NavigableMap<Bytes, Bytes> scanned;

      @Override
      public @Nullable Bytes get(Bytes key) {
        return entries.get(checked(key));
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
    if (full) {
      throw new Halt("the state cannot be written: " + SimDisk.NO_SPACE);
    }
    NavigableMap<Bytes, Bytes> next = new TreeMap<>(entries);
    writes.forEach(part ->
        part.forEach((key, value) -> next.compute(key, (unused, old) -> value.orElse(null))));
    entries = next;
    fuse.step();
  }
}
