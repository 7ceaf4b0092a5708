package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.SharedBytes;
import dev.tagma.internal.error.FatalException;
import java.util.Arrays;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.rocksdb.ReadOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;
import org.rocksdb.Slice;
import org.rocksdb.Snapshot;

/**
 * A reader of a {@link RocksStore}. Each scan gets a RocksDB iterator with an upper bound. Without
 * the bound, RocksDB would step over every deleted key up to the next live key, however far beyond
 * the end of the scan that key lies.
 */
final class RocksReader implements OrderedStore.Reader {
  /**
   * How many iterators are kept open, each for a different upper bound. Up to this many scans can
   * be nested without recreating their iterators at each step.
   */
  private static final int MAX_ITERATORS = 4;

  private final RocksDB db;
  private final StoreCache cache;

  /** The cache's version just before the snapshot was taken. */
  private final long cacheVersion;

  private final Function<Bytes, @Nullable Bytes> load = this::load;
  private final @Nullable Snapshot snapshot;
  private final ReadOptions options;
  private final Function<RocksDBException, FatalException> toFatalException;
  private final Predicate<RocksReader> unregister;
  private final @Nullable BoundedIterator[] scans = new BoundedIterator[MAX_ITERATORS];
  /** The index in {@link #scans} that the next new iterator takes. */
  private int oldest;

  /**
   * Creates a reader. A point-in-time reader holds a RocksDB snapshot until it is closed. Any other
   * reader's gets see the latest writes, but a scan sees only those made before its iterator was
   * created, and iterators are reused.
   *
   * @param unregister is called when the reader is closed, and returns whether the reader was still
   *     open
   */
  RocksReader(
      RocksDB db,
      StoreCache cache,
      boolean isPointInTime,
      Function<RocksDBException, FatalException> toFatalException,
      Predicate<RocksReader> unregister) {
    this.db = db;
    this.cache = cache;
    cacheVersion = cache.version();
    snapshot = isPointInTime ? db.getSnapshot() : null;
    this.toFatalException = toFatalException;
    this.unregister = unregister;
    options = new ReadOptions().setSnapshot(snapshot);
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    return snapshot == null ? cache.getLatest(key, load) : cache.getAsOf(cacheVersion, key, load);
  }

  private @Nullable Bytes load(Bytes key) {
    try {
      byte[] value = db.get(options, SharedBytes.array(key));
      return value == null ? null : SharedBytes.wrap(value);
    } catch (RocksDBException e) {
      throw toFatalException.apply(e);
    }
  }

  @Override
  public synchronized Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    return from.compareTo(end) < 0 ? scanUpTo(end).first(from) : null;
  }

  @Override
  public void close() {
    if (unregister.test(this)) {
      closeIterators();
      options.close();
      if (snapshot != null) {
        db.releaseSnapshot(snapshot);
      }
    }
  }

  /** Closes the iterators, which later scans open again. Any thread may call this. */
  synchronized void closeIterators() {
    Stream.of(scans).filter(Objects::nonNull).forEach(BoundedIterator::close);
    Arrays.fill(scans, null);
  }

  private BoundedIterator scanUpTo(Bytes end) {
    for (BoundedIterator scan : scans) {
      if (scan != null && scan.end.equals(end)) {
        return scan;
      }
    }
    BoundedIterator old = scans[oldest];
    BoundedIterator scan = new BoundedIterator(end);
    scans[oldest] = scan;
    oldest = (oldest + 1) % MAX_ITERATORS;
    if (old != null) {
      old.close();
    }
    return scan;
  }

  /**
   * A RocksDB iterator with a fixed upper bound. It remembers its last result, so that consecutive
   * steps of a scan need no seek.
   */
  private final class BoundedIterator {
    final Bytes end;
    private final Slice bound;
    private final ReadOptions bounded;
    private final RocksIterator iterator;

    /**
     * The key that the last search started from, or null if the iterator's position is unknown. The
     * iterator is at {@link #found}, the first entry at or after this key.
     */
    private @Nullable Bytes searchedFrom;

    private Map.@Nullable Entry<Bytes, Bytes> found;

    BoundedIterator(Bytes end) {
      this.end = end;
      bound = new Slice(end.toByteArray());
      bounded = new ReadOptions().setSnapshot(snapshot).setIterateUpperBound(bound);
      iterator = db.newIterator(bounded);
    }

    Map.@Nullable Entry<Bytes, Bytes> first(Bytes from) {
      if (searchedFrom == null
          || from.compareTo(searchedFrom) < 0
          || (found != null && from.compareTo(found.getKey()) > 0)) {
        move(from);
      }
      return found;
    }

    void close() {
      iterator.close();
      bounded.close();
      bound.close();
    }

    private void move(Bytes from) {
      boolean isNext = found != null && from.equals(Keyspace.successor(found.getKey()));
      // Forget the position first. The replica may carry on after a failed read, and must not then
      // use a stale position.
      searchedFrom = null;
      found = null;
      if (isNext) {
        iterator.next();
      } else {
        iterator.seek(SharedBytes.array(from));
      }
      if (iterator.isValid()) {
        found = Map.entry(SharedBytes.wrap(iterator.key()), SharedBytes.wrap(iterator.value()));
      } else {
        try {
          // An iterator that has failed looks like one that has reached its end. Only status()
          // tells them apart, by throwing.
          iterator.status();
        } catch (RocksDBException e) {
          throw toFatalException.apply(e);
        }
      }
      searchedFrom = from;
    }
  }
}
