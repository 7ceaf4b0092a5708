package dev.tagma.internal.sim.storage;

import dev.tagma.Bytes;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.StateDamageException;
import dev.tagma.internal.store.StoreWrite;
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

/**
 * A store in memory, which replaces RocksDB in simulations. As with RocksDB, all scans of one
 * reader see the entries as they were at that reader's first scan.
 */
public final class MemoryStore implements OrderedStore {
  private final CrashPoint crashPoint;
  /**
   * Every change replaces this map by a copy, so whoever holds an older map has an unchanging view.
   */
  private NavigableMap<Bytes, Bytes> entries = new TreeMap<>();

  /**
   * The keys whose entries are damaged. Getting one, or scanning it through {@link #pin}, fails as
   * a wrong checksum does. The scan of an ordinary reader does not notice the damage.
   */
  private final Set<Bytes> damagedKeys = new HashSet<>();

  private boolean full;
  private boolean wasDamaged;
  private long scannedBytes;

  public MemoryStore(CrashPoint crashPoint) {
    this.crashPoint = crashPoint;
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    return Optional.ofNullable(entries.get(checked(key)));
  }

  @Override
  public Pinned pin() {
    NavigableMap<Bytes, Bytes> frozen = entries;
    return new Pinned() {
      @Override
      public Optional<Bytes> get(Bytes key) {
        return Optional.ofNullable(frozen.get(checked(key)));
      }

      @Override
      public void scan(Bytes from, long expectedBytes, BiPredicate<Bytes, ByteBuffer> visitor) {
        for (Map.Entry<Bytes, Bytes> entry : frozen.tailMap(from).entrySet()) {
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

  /** Deletes all entries, as an operator does with a damaged store. */
  public void wipe() {
    damagedKeys.clear();
    entries = new TreeMap<>();
  }

  /** Empties the store, and returns a copy of the entries that were still readable. */
  public DamagedCopy setAside() {
    Map<Bytes, Bytes> readable = new HashMap<>(entries);
    readable.keySet().removeAll(damagedKeys);
    wipe();
    return key -> Optional.ofNullable(readable.get(key));
  }

  /** Returns how many bytes have been scanned through {@link #pin}, which only a scrub does. */
  public long scannedBytes() {
    return scannedBytes;
  }

  /**
   * Changes the service's entries as an intruder would, so that no checksum fails. It adds one
   * entry, and alters one and deletes another if there are enough. Returns how many entries are
   * wrong as a result.
   */
  public int tamper(SplittableRandom random) {
    wasDamaged = true;
    List<Bytes> keys = new ArrayList<>(entries.keySet());
    keys.removeIf(key -> !Keyspace.SERVICE.contains(key));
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

  /**
   * Damages about one entry in eight, as a bad disk block does. Getting such an entry, or scrubbing
   * it, fails its checksum.
   */
  public void damage(SplittableRandom random) {
    wasDamaged = true;
    entries.keySet().stream().filter(key -> random.nextInt(8) == 0).forEach(damagedKeys::add);
  }

  /** Returns whether the store has ever been damaged or tampered with on purpose. */
  public boolean wasDamaged() {
    return wasDamaged;
  }

  public void setFull(boolean full) {
    this.full = full;
  }

  private Bytes checked(Bytes key) {
    if (!damagedKeys.isEmpty() && damagedKeys.contains(key)) {
      throw new StateDamageException("a checksum is wrong");
    }
    return key;
  }

  @Override
  public Reader reader() {
    return new MemoryReader(() -> entries);
  }

  @Override
  public Reader pointInTimeReader() {
    NavigableMap<Bytes, Bytes> frozen = entries;
    return new MemoryReader(() -> frozen);
  }

  @Override
  public void writeAll(List<StoreWrite> writes) {
    crashPoint.step();
    if (full) {
      throw new FatalException(
          "the state cannot be written: " + SimDisk.NO_SPACE, new IOException(SimDisk.NO_SPACE));
    }
    NavigableMap<Bytes, Bytes> next = new TreeMap<>(entries);
    writes.forEach(write -> next.compute(write.key(), (unused, old) -> valueAfter(write, old)));
    entries = next;
    crashPoint.step();
  }

  /** Appends a write's suffix while that leaves the value short, as the real store often does. */
  private static @Nullable Bytes valueAfter(StoreWrite write, @Nullable Bytes old) {
    return old != null
            && write.value() != null
            && write.suffix() != null
            && old.size() + write.suffix().size() <= write.value().size() * 3 / 2
        ? old.concat(write.suffix())
        : write.value();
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
