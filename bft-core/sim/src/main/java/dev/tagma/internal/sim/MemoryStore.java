package dev.tagma.internal.sim;

import dev.tagma.Bytes;
import dev.tagma.internal.state.DamagedCopy;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.StateDamage;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.Writes;
import dev.tagma.internal.util.Halt;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A store in memory. Like RocksDB's, its readers scan the map as it was when they first did. */
public final class MemoryStore implements Store {
  private final Fuse fuse;
  private NavigableMap<Bytes, Bytes> entries = new TreeMap<>();

  /** The keys whose reads fail their checksum. */
  private final Set<Bytes> rotten = new HashSet<>();

  private boolean full;
  private long scannedBytes;

  public MemoryStore(Fuse fuse) {
    this.fuse = fuse;
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    return Optional.ofNullable(entries.get(checked(key)));
  }

  @Override
  public Pinned pin() {
    NavigableMap<Bytes, Bytes> then = entries;
    return new Pinned() {
      @Override
      public Optional<Bytes> get(Bytes key) {
        return Optional.ofNullable(then.get(checked(key)));
      }

      @Override
      public void scan(Bytes from, long expectedBytes, BiPredicate<Bytes, ByteBuffer> visitor) {
        for (Map.Entry<Bytes, Bytes> entry : then.tailMap(from).entrySet()) {
          scannedBytes += entry.getKey().size() + entry.getValue().size();
          if (!visitor.test(
              checked(entry.getKey()), ByteBuffer.wrap(entry.getValue().toByteArray()))) {
            return;
          }
        }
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

  /** Loses everything, and returns what can still be read of it. */
  DamagedCopy setAside() {
    Map<Bytes, Bytes> readable = new HashMap<>(entries);
    readable.keySet().removeAll(rotten);
    wipe();
    return key -> Optional.ofNullable(readable.get(key));
  }

  /** Returns how much has been scanned through pins, as only an audit does. */
  long scannedBytes() {
    return scannedBytes;
  }

  /**
   * Plants a service's entry, alters one and deletes another, if there are such, and leaves every
   * checksum right. Returns how many that makes wrong.
   */
  int tamper(SplittableRandom random) {
    List<Bytes> keys = new ArrayList<>(entries.keySet());
    keys.removeIf(key -> !Keyspace.SERVICE.holds(key));
    int wrong = 1 + Math.min(2, keys.size());
    entries = new TreeMap<>(entries);
    entries.put(Keyspace.SERVICE.key("planted " + random.nextLong()), Bytes.utf8("planted"));
    if (!keys.isEmpty()) {
      entries.merge(keys.remove(random.nextInt(keys.size())), Bytes.utf8("!"), Bytes::concat);
    }
    if (!keys.isEmpty()) {
      entries.remove(keys.get(random.nextInt(keys.size())));
    }
    return wrong;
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
    return new MemoryReader(() -> entries);
  }

  @Override
  public Reader snapshot() {
    NavigableMap<Bytes, Bytes> then = entries;
    return new MemoryReader(() -> then);
  }

  @Override
  public void write(List<Writes> writes) {
    fuse.step();
    if (full) {
      throw new Halt(
          "the state cannot be written: " + SimDisk.NO_SPACE, new IOException(SimDisk.NO_SPACE));
    }
    NavigableMap<Bytes, Bytes> next = new TreeMap<>(entries);
    writes.forEach(part ->
        part.forEach((key, value) -> next.compute(key, (unused, old) -> value.orElse(null))));
    entries = next;
    fuse.step();
  }

  private final class MemoryReader implements Reader {
    private final Supplier<NavigableMap<Bytes, Bytes>> source;
    private @Nullable NavigableMap<Bytes, Bytes> scanned;

    MemoryReader(Supplier<NavigableMap<Bytes, Bytes>> source) {
      this.source = source;
    }

    @Override
    public @Nullable Bytes get(Bytes key) {
      return source.get().get(checked(key));
    }

    @Override
    public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
      if (scanned == null) {
        scanned = source.get();
      }
      Map.Entry<Bytes, Bytes> entry = scanned.ceilingEntry(from);
      return entry != null && entry.getKey().compareTo(end) < 0 ? entry : null;
    }

    @Override
    public void close() {}
  }
}
