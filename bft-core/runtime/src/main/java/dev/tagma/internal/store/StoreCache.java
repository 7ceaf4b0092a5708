package dev.tagma.internal.store;

import dev.tagma.Bytes;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.rocksdb.RocksDBException;

/**
 * The cache in front of RocksDB, which answers a read in a tenth of the time that RocksDB's own
 * cache takes. It also remembers that a key is absent. Thread-safe, with one write at a time.
 *
 * <p>Tree nodes have a part of their own, so that reading many values does not slow down writing. A
 * node is cached when it is read or written. Any other value is cached only when it is read, and is
 * then kept up to date by writes.
 */
final class StoreCache {
  // An entry's tag is how many bytes of suffixes RocksDB holds for the key, or one of these.
  private static final int SUFFIXES_UNKNOWN = 0xfffe;
  private static final ByteCache.Entry ABSENT = new ByteCache.Entry(Bytes.EMPTY, 0xffff);

  /** The write to RocksDB itself. */
  interface Database {
    /** Adds a write to the batch: its suffix if {@code appendsSuffix}, and otherwise its value. */
    void add(StoreWrite write, boolean appendsSuffix) throws RocksDBException;

    void commit() throws RocksDBException;
  }

  private final ByteCache values;
  private final ByteCache treeNodes;

  /** Rises by one when a write begins and when it ends, so it is odd during a write. */
  private final AtomicLong version = new AtomicLong();

  StoreCache(CacheSizes sizes) {
    values = new ByteCache(sizes.values());
    treeNodes = new ByteCache(sizes.treeNodes());
  }

  long version() {
    return version.get();
  }

  /** Returns a key's value as of the last write that has ended, or as of a later one. */
  @Nullable
  Bytes getLatest(Bytes key, Function<Bytes, @Nullable Bytes> load) {
    long before = version.get();
    ByteCache.Entry cached = lookUp(key);
    return cached == null ? loadAndKeep(key, before, load) : valueOf(cached);
  }

  /**
   * Returns a key's value as it was at a version. If a write was under way then, the value may be
   * from before or after that write.
   *
   * @param load reads from a RocksDB snapshot that was taken after {@code asOf} was read
   */
  @Nullable
  Bytes getAsOf(long asOf, Bytes key, Function<Bytes, @Nullable Bytes> load) {
    ByteCache.Entry cached = lookUp(key);
    // This is checked after the lookup, since a write may begin at any moment.
    boolean noLaterWriteHasBegun = version.get() <= asOf + asOf % 2;
    return cached != null && noLaterWriteHasBegun ? valueOf(cached) : loadAndKeep(key, asOf, load);
  }

  /**
   * Has RocksDB make a write, and brings the cache up to date. Only one thread at a time may call
   * this.
   */
  void write(List<StoreWrite> writes, Database database) throws RocksDBException {
    version.incrementAndGet();
    boolean isUpToDate = false;
    try {
      for (StoreWrite write : writes) {
        database.add(write, update(write));
      }
      database.commit();
      isUpToDate = true;
    } finally {
      if (!isUpToDate) {
        clear();
      }
      version.incrementAndGet();
    }
  }

  /** Empties the cache, and gives its memory back. */
  void clear() {
    for (ByteCache part : List.of(values, treeNodes)) {
      synchronized (part) {
        part.clear();
      }
    }
  }

  /**
   * Applies a write to the cache, and returns whether RocksDB is to append its suffix.
   *
   * <p>A value that was loaded from RocksDB is written whole. Loading must gather every suffix, so
   * suffixes suit only keys that stay cached.
   */
  private boolean update(StoreWrite write) {
    Bytes value = write.value();
    ByteCache part = partOf(write.key());
    synchronized (part) {
      int suffixBytes = 0;
      if (value != null && write.suffix() != null) {
        int held = part.tagOf(write.key());
        int total = held + write.suffix().size();
        int limit = Math.min(value.size(), ByteCache.MAX_ENTRY_BYTES);
        suffixBytes = held >= 0 && total <= limit ? total : 0;
      }
      ByteCache.Entry entry = value == null ? ABSENT : new ByteCache.Entry(value, suffixBytes);
      if (Keyspace.TREE.contains(write.key())) {
        part.put(write.key(), entry);
      } else {
        part.replace(write.key(), entry);
      }
      return suffixBytes > 0;
    }
  }

  /**
   * Loads a value, and caches it if no write has been under way since {@code before}. Otherwise the
   * value could be out of date, and the write may already have passed its key.
   */
  private @Nullable Bytes loadAndKeep(
      Bytes key, long before, Function<Bytes, @Nullable Bytes> load) {
    Bytes value = load.apply(key);
    ByteCache part = partOf(key);
    synchronized (part) {
      if (before % 2 == 0 && version.get() == before) {
        part.put(key, value == null ? ABSENT : new ByteCache.Entry(value, SUFFIXES_UNKNOWN));
      }
    }
    return value;
  }

  private ByteCache.@Nullable Entry lookUp(Bytes key) {
    ByteCache part = partOf(key);
    synchronized (part) {
      return part.get(key);
    }
  }

  private ByteCache partOf(Bytes key) {
    return Keyspace.TREE.contains(key) ? treeNodes : values;
  }

  private static @Nullable Bytes valueOf(ByteCache.Entry entry) {
    return entry.tag() == ABSENT.tag() ? null : entry.value();
  }
}
