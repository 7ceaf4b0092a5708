package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.util.Halt;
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
 * Reads a {@link RocksStore}. Each scan has an iterator with an upper bound. Without one, RocksDB
 * would step over every deleted key up to the next live one, however far beyond the scan that lies.
 */
final class RocksReader implements Store.Reader {
  /** So many scans can be nested before they have to make their iterators again. */
  private static final int ITERATORS = 4;

  private final RocksDB db;
  private final @Nullable Snapshot snapshot;
  private final ReadOptions options;
  private final Function<RocksDBException, Halt> failure;
  private final Predicate<RocksReader> unregister;
  private final @Nullable Scan[] scans = new Scan[ITERATORS];
  private int oldest;

  /**
   * Makes a reader that owns the snapshot, or reads the latest writes if that is null.
   *
   * @param unregister is called when it closes, and returns whether it was still open
   */
  RocksReader(
      RocksDB db,
      @Nullable Snapshot snapshot,
      Function<RocksDBException, Halt> failure,
      Predicate<RocksReader> unregister) {
    this.db = db;
    this.snapshot = snapshot;
    this.failure = failure;
    this.unregister = unregister;
    options = new ReadOptions().setSnapshot(snapshot);
  }

  @Override
  public @Nullable Bytes get(Bytes key) {
    try {
      byte[] value = db.get(options, key.toByteArray());
      return value == null ? null : Bytes.of(value);
    } catch (RocksDBException e) {
      throw failure.apply(e);
    }
  }

  @Override
  public Map.@Nullable Entry<Bytes, Bytes> first(Bytes from, Bytes end) {
    return from.compareTo(end) < 0 ? scanUpTo(end).first(from) : null;
  }

  @Override
  public void close() {
    if (unregister.test(this)) {
      Stream.of(scans).filter(Objects::nonNull).forEach(Scan::close);
      options.close();
      if (snapshot != null) {
        db.releaseSnapshot(snapshot);
      }
    }
  }

  private Scan scanUpTo(Bytes end) {
    for (Scan scan : scans) {
      if (scan != null && scan.end.equals(end)) {
        return scan;
      }
    }
    Scan old = scans[oldest];
    Scan scan = new Scan(end);
    scans[oldest] = scan;
    oldest = (oldest + 1) % ITERATORS;
    if (old != null) {
      old.close();
    }
    return scan;
  }

  private final class Scan {
    final Bytes end;
    private final Slice bound;
    private final ReadOptions bounded;
    private final RocksIterator iterator;

    /** The iterator stands on {@link #found}, the first key at or after this. */
    private @Nullable Bytes sought;

    private Map.@Nullable Entry<Bytes, Bytes> found;

    Scan(Bytes end) {
      this.end = end;
      bound = new Slice(end.toByteArray());
      bounded = new ReadOptions().setSnapshot(snapshot).setIterateUpperBound(bound);
      iterator = db.newIterator(bounded);
    }

    Map.@Nullable Entry<Bytes, Bytes> first(Bytes from) {
      if (sought == null
          || from.compareTo(sought) < 0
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
      boolean isNext = found != null && from.equals(Keyspace.after(found.getKey()));
      // A read may fail and the replica go on, so no failure may leave a false position.
      sought = null;
      found = null;
      if (isNext) {
        iterator.next();
      } else {
        iterator.seek(from.toByteArray());
      }
      if (iterator.isValid()) {
        found = Map.entry(Bytes.of(iterator.key()), Bytes.of(iterator.value()));
      } else {
        try {
          // An iterator that failed looks like one that has ended.
          iterator.status();
        } catch (RocksDBException e) {
          throw failure.apply(e);
        }
      }
      sought = from;
    }
  }
}
