package dev.tagma.internal.store;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.SharedBytes;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.Text;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiPredicate;
import java.util.function.Function;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.rocksdb.FlushOptions;
import org.rocksdb.Options;
import org.rocksdb.ReadOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;
import org.rocksdb.RocksObject;
import org.rocksdb.Status;
import org.rocksdb.WriteBatch;
import org.rocksdb.WriteOptions;
import org.slf4j.LoggerFactory;

/** The implementation of {@link OrderedStore} on RocksDB. */
public final class RocksStore implements OrderedStore, AutoCloseable {

  private static final long READAHEAD_BYTES = 256 << 10;

  /**
   * The largest key or value that a scan of a pinned store loads. A replica never writes anything
   * this large, and a value that an intruder has written must not exhaust the heap.
   */
  private static final int MAX_SCANNED_BYTES = 32 << 20;

  private final Path folder;
  private final Deque<RocksObject> resources = new ArrayDeque<>();
  private final Set<RocksReader> readers = ConcurrentHashMap.newKeySet();
  private final Set<Pin> pins = ConcurrentHashMap.newKeySet();
  private final WriteOptions syncOptions;
  private final RocksDB db;
  private final LongConsumer onSynced;
  private final StoreCache cache;
  private final SpaceReclaimer reclaimer;
  private final Function<Bytes, @Nullable Bytes> load = this::load;

  /** Opens a store with the default {@link CacheSizes}. */
  public RocksStore(Path folder) {
    this(folder, CacheSizes.byDefault(), sequence -> {});
  }

  /**
   * Opens a store that passes its {@link #sequence} to {@code onSynced} after each write has been
   * synced. A caller that records the number can notice, at the next start, that RocksDB has lost
   * synced writes.
   */
  public RocksStore(Path folder, CacheSizes sizes, LongConsumer onSynced) {
    this.folder = folder;
    this.onSynced = onSynced;
    RocksDB.loadLibrary();
    cache = new StoreCache(sizes);
    Options options = RocksOptions.forStore(sizes, resources::addFirst);
    syncOptions = closeWithStore(new WriteOptions()).setSync(true);
    try {
      db = closeWithStore(RocksDB.open(options, folder.toString()));
    } catch (RocksDBException e) {
      resources.forEach(RocksObject::close);
      throw toFatalException(e);
    }
    reclaimer = new SpaceReclaimer(
        db,
        () -> pins.stream().mapToLong(pin -> pin.sequence).min().orElse(Long.MAX_VALUE),
        () -> readers.forEach(RocksReader::closeIterators));
  }

  /** Reads through the cache only for a tree node. Other values are cached for a {@link Reader}. */
  @Override
  public Optional<Bytes> get(Bytes key) {
    return Optional.ofNullable(
        Keyspace.TREE.contains(key) ? cache.getLatest(key, load) : load(key));
  }

  private @Nullable Bytes load(Bytes key) {
    try {
      byte[] value = db.get(SharedBytes.array(key));
      return value == null ? null : SharedBytes.wrap(value);
    } catch (RocksDBException e) {
      throw toFatalException(e);
    }
  }

  @Override
  public Pinned pin() {
    Pin pin = new Pin();
    pins.add(pin);
    return pin;
  }

  @Override
  public Reader reader() {
    return open(false);
  }

  @Override
  public Reader pointInTimeReader() {
    return open(true);
  }

  private Reader open(boolean isPointInTime) {
    RocksReader reader =
        new RocksReader(db, cache, isPointInTime, this::toFatalException, readers::remove);
    readers.add(reader);
    return reader;
  }

  @Override
  public synchronized void writeAll(List<StoreWrite> writes) {
    try (WriteBatch batch = new WriteBatch(expectedBytes(writes))) {
      long deletedBytes = reclaimer.estimateDeleted(writes);
      cache.write(writes, new StoreCache.Database() {
        @Override
        public void add(StoreWrite write, boolean appendsSuffix) throws RocksDBException {
          addToBatch(batch, write, appendsSuffix);
        }

        @Override
        public void commit() throws RocksDBException {
          db.write(syncOptions, batch);
        }
      });
      onSynced.accept(sequence());
      reclaimer.onDeleted(deletedBytes);
    } catch (RocksDBException e) {
      throw toFatalException(e);
    }
  }

  /**
   * Starts a compaction in the background, if the store's files hold many deletes or are from
   * release 0.1.0. A server calls this when it opens its store, and a tool that only reads does
   * not.
   */
  public void compactIfFilesNeedIt() {
    reclaimer.compactIfFilesNeedIt();
  }

  /** Closes every reader and every pin of this store. No other thread may still be using them. */
  public void closeReaders() {
    readers.forEach(RocksReader::close);
    pins.forEach(Pin::close);
  }

  /** Closes the store. No other thread may still be using it. */
  @Override
  public void close() {
    reclaimer.close();
    closeReaders();
    cache.clear();
    if (db.isOwningHandle()) {
      flush();
    }
    resources.forEach(RocksObject::close);
  }

  /**
   * Flushes the memtable, so that the next open need not replay RocksDB's own write-ahead log. That
   * replay takes several times as long as the flush.
   */
  private void flush() {
    try (FlushOptions options = new FlushOptions()) {
      db.flush(options.setWaitForFlush(true).setAllowWriteStall(true));
    } catch (RocksDBException e) {
      LoggerFactory.getLogger(RocksStore.class)
          .warn(
              "the state in {} was closed without a flush, which loses nothing: {}",
              folder,
              Text.reason(e));
    }
  }

  /** Guesses a batch's size, so that RocksDB seldom has to copy the batch as it grows. */
  private static int expectedBytes(List<StoreWrite> writes) {
    return (int) Math.min(16 << 20, 160L * writes.size());
  }

  private static void addToBatch(WriteBatch batch, StoreWrite write, boolean appendsSuffix)
      throws RocksDBException {
    byte[] key = SharedBytes.array(write.key());
    if (write.value() == null) {
      batch.delete(key);
    } else if (appendsSuffix) {
      batch.merge(key, SharedBytes.array(requireNonNull(write.suffix())));
    } else {
      batch.put(key, SharedBytes.array(write.value()));
    }
  }

  private <T extends RocksObject> T closeWithStore(T resource) {
    resources.addFirst(resource);
    return resource;
  }

  /**
   * Returns RocksDB's latest sequence number, which rises with each write and keeps its value
   * across restarts.
   */
  public long sequence() {
    return db.getLatestSequenceNumber();
  }

  /**
   * Translates an error of RocksDB. A corrupt, missing or foreign file gives a
   * {@link StateDamageException}, which a state transfer can repair. Any other error, such as a
   * full disk, gives a plain {@link FatalException}, which needs an operator.
   */
  private FatalException toFatalException(RocksDBException cause) {
    Status status = cause.getStatus();
    // RocksDB reports a missing file as a plain I/O error, so only its message identifies it. The
    // options never vary, so an invalid argument means that another program has written to the
    // folder.
    if (status != null
        && (status.getCode() == Status.Code.Corruption
            || status.getCode() == Status.Code.InvalidArgument
            || Text.reason(cause).contains("No such file"))) {
      return new StateDamageException(Text.reason(cause));
    }
    return new FatalException(
        "the state in " + folder + " cannot be read or written: " + Text.reason(cause)
            + ". Repair the disk or make room on it, and start the process again",
        cause);
  }

  /** A pinned state of the store, held by a RocksDB snapshot. */
  private final class Pin implements Pinned {
    private final org.rocksdb.Snapshot snapshot = db.getSnapshot();
    private final long sequence = snapshot.getSequenceNumber();
    private final byte[] buffer = new byte[64 << 10];

    /**
     * Reads through a pin bypass the block cache. A state transfer reads each block only once, and
     * must not evict the blocks that execution needs.
     */
    private final ReadOptions options = new ReadOptions().setSnapshot(snapshot).setFillCache(false);

    @Override
    public Optional<Bytes> get(Bytes key) {
      try {
        return Optional.ofNullable(db.get(options, SharedBytes.array(key))).map(SharedBytes::wrap);
      } catch (RocksDBException e) {
        throw toFatalException(e);
      }
    }

    /**
     * Scans with an iterator that is closed before the call returns. An open iterator would keep
     * all the table files that it started with on disk.
     */
    @Override
    public void scan(Bytes from, long expectedBytes, BiPredicate<Bytes, ByteBuffer> visitor) {
      options.setReadaheadSize(expectedBytes < READAHEAD_BYTES ? 0 : READAHEAD_BYTES);
      try (RocksIterator iterator = db.newIterator(options)) {
        for (iterator.seek(from.toByteArray()); iterator.isValid(); iterator.next()) {
          if (!visitor.test(SharedBytes.wrap(key(iterator)), value(iterator))) {
            return;
          }
        }
        iterator.status();
      } catch (RocksDBException e) {
        throw toFatalException(e);
      }
    }

    private byte[] key(RocksIterator iterator) {
      int size = iterator.key(buffer);
      return fitsInBuffer(size) ? Arrays.copyOf(buffer, size) : iterator.key();
    }

    private ByteBuffer value(RocksIterator iterator) {
      int size = iterator.value(buffer);
      return fitsInBuffer(size)
          ? ByteBuffer.wrap(buffer, 0, size)
          : ByteBuffer.wrap(iterator.value());
    }

    /**
     * Returns whether a key or value of this size fits in {@link #buffer}.
     *
     * @throws StateDamageException if it is too large to be loaded safely
     */
    private boolean fitsInBuffer(int size) {
      if (size > MAX_SCANNED_BYTES) {
        throw new StateDamageException("it holds a key or a value of " + size + " bytes");
      }
      return size <= buffer.length;
    }

    @Override
    public void close() {
      if (pins.remove(this)) {
        options.close();
        db.releaseSnapshot(snapshot);
        reclaimer.onPinClosed();
      }
    }
  }
}
