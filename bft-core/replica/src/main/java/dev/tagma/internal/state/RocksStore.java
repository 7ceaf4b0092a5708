package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiPredicate;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.BloomFilter;
import org.rocksdb.CompressionType;
import org.rocksdb.FlushOptions;
import org.rocksdb.InfoLogLevel;
import org.rocksdb.LRUCache;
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

/** The store on RocksDB. */
public final class RocksStore implements Store, AutoCloseable {
  private static final long CACHE_BYTES = 64 << 20;
  private static final long MEMTABLE_BYTES = 64 << 20;
  private static final double MEMTABLE_FILTER_SHARE = 0.02;
  static final int BLOOM_BITS = 10;

  /** Fixed, so that a newer RocksDB writes what the last release can still read. */
  private static final int TABLE_FORMAT = 6;

  private static final long READAHEAD_BYTES = 256 << 10;

  /** Nothing that a replica writes is this large, and a planted value must not exhaust the heap. */
  private static final int MAX_SCANNED_BYTES = 32 << 20;

  private final Path folder;
  private final Deque<RocksObject> resources = new ArrayDeque<>();
  private final Set<RocksReader> readers = ConcurrentHashMap.newKeySet();
  private final Set<Pin> pins = ConcurrentHashMap.newKeySet();
  private final WriteOptions synced;
  private final RocksDB db;
  private final LongConsumer onSynced;

  public RocksStore(Path folder) {
    this(folder, sequence -> {});
  }

  /** Opens one that tells its {@link #sequence} after each write. */
  public RocksStore(Path folder, LongConsumer onSynced) {
    this.folder = folder;
    this.onSynced = onSynced;
    RocksDB.loadLibrary();
    Options options = own(new Options())
        .setCreateIfMissing(true)
        .setMaxOpenFiles(FileLimit.PROCESS.storeFiles())
        .setCompressionType(CompressionType.NO_COMPRESSION)
        .setBottommostCompressionType(CompressionType.LZ4_COMPRESSION)
        .setWriteBufferSize(MEMTABLE_BYTES)
        // Most reads are of keys that the memtable lacks, and its skip list is slow to say so.
        .setMemtablePrefixBloomSizeRatio(MEMTABLE_FILTER_SHARE)
        .setMemtableWholeKeyFiltering(true)
        .setAllowFAllocate(false)
        .setInfoLogLevel(InfoLogLevel.WARN_LEVEL)
        .setKeepLogFileNum(2)
        .setMaxLogFileSize(8 << 20)
        .setTableFormatConfig(new BlockBasedTableConfig()
            .setFormatVersion(TABLE_FORMAT)
            .setBlockCache(own(new LRUCache(CACHE_BYTES)))
            .setFilterPolicy(own(new BloomFilter(BLOOM_BITS))));
    synced = own(new WriteOptions()).setSync(true);
    try {
      db = own(RocksDB.open(options, folder.toString()));
    } catch (RocksDBException e) {
      resources.forEach(RocksObject::close);
      throw failure(e);
    }
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    try {
      return Optional.ofNullable(db.get(key.toByteArray())).map(Bytes::of);
    } catch (RocksDBException e) {
      throw failure(e);
    }
  }

  @Override
  public List<Optional<Bytes>> getAll(List<Bytes> keys) {
    if (keys.isEmpty()) {
      return List.of();
    }
    try {
      Iterator<byte[]> values =
          db.multiGetAsList(keys.stream().map(Bytes::toByteArray).toList()).iterator();
      List<Optional<Bytes>> found = new ArrayList<>(keys.size());
      for (Bytes key : keys) {
        byte[] value = values.next();
        // A key whose read failed comes back as null too. Only a single read tells which it was.
        found.add(value == null ? get(key) : Optional.of(Bytes.of(value)));
      }
      return found;
    } catch (RocksDBException e) {
      throw failure(e);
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
    return open(null);
  }

  @Override
  public Reader snapshot() {
    return open(db.getSnapshot());
  }

  private Reader open(org.rocksdb.@Nullable Snapshot snapshot) {
    RocksReader reader = new RocksReader(db, snapshot, this::failure, readers::remove);
    readers.add(reader);
    return reader;
  }

  @Override
  public void write(List<Writes> writes) {
    try (WriteBatch batch = new WriteBatch()) {
      writes.forEach(part -> part.forEach((key, value) -> add(batch, key, value)));
      db.write(synced, batch);
      onSynced.accept(sequence());
    } catch (RocksDBException e) {
      throw failure(e);
    }
  }

  /** Closes every reader and pin, which no other thread may still be using. */
  public void endReads() {
    readers.forEach(RocksReader::close);
    pins.forEach(Pin::close);
  }

  /** Closes the store, which no other thread may still be using. */
  @Override
  public void close() {
    endReads();
    if (db.isOwningHandle()) {
      flush();
    }
    resources.forEach(RocksObject::close);
  }

  /** Spares the next opening the replay of RocksDB's own log, which takes several times as long. */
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

  private void add(WriteBatch batch, Bytes key, Optional<Bytes> value) {
    try {
      if (value.isPresent()) {
        batch.put(key.toByteArray(), value.get().toByteArray());
      } else {
        batch.delete(key.toByteArray());
      }
    } catch (RocksDBException e) {
      throw failure(e);
    }
  }

  private <T extends RocksObject> T own(T resource) {
    resources.addFirst(resource);
    return resource;
  }

  /** Returns a number that rises with each write, across restarts too. */
  public long sequence() {
    return db.getLatestSequenceNumber();
  }

  private Halt failure(RocksDBException cause) {
    Status status = cause.getStatus();
    // A file that is gone is reported as an I/O error, with no code of its own. The options
    // never vary, so an invalid argument means that something else has written the folder.
    if (status != null
        && (status.getCode() == Status.Code.Corruption
            || status.getCode() == Status.Code.InvalidArgument
            || Text.reason(cause).contains("No such file"))) {
      return new StateDamage(Text.reason(cause));
    }
    return new Halt(
        "the state in " + folder + " cannot be read or written: " + Text.reason(cause)
            + ". Mend the disk or make room on it, and start it again",
        cause);
  }

  private final class Pin implements Pinned {
    private final org.rocksdb.Snapshot snapshot = db.getSnapshot();
    private final byte[] buffer = new byte[64 << 10];

    /** A transfer reads each block once, and must not push execution's out of the cache. */
    private final ReadOptions options = new ReadOptions().setSnapshot(snapshot).setFillCache(false);

    @Override
    public Optional<Bytes> get(Bytes key) {
      try {
        return Optional.ofNullable(db.get(options, key.toByteArray())).map(Bytes::of);
      } catch (RocksDBException e) {
        throw failure(e);
      }
    }

    /** An iterator keeps every table file that it began with, so none outlives a call. */
    @Override
    public void scan(Bytes from, long expectedBytes, BiPredicate<Bytes, ByteBuffer> visitor) {
      options.setReadaheadSize(expectedBytes < READAHEAD_BYTES ? 0 : READAHEAD_BYTES);
      try (RocksIterator at = db.newIterator(options)) {
        for (at.seek(from.toByteArray()); at.isValid(); at.next()) {
          if (!visitor.test(Bytes.of(key(at)), value(at))) {
            return;
          }
        }
        at.status();
      } catch (RocksDBException e) {
        throw failure(e);
      }
    }

    private byte[] key(RocksIterator at) {
      int size = at.key(buffer);
      return fitted(size) ? Arrays.copyOf(buffer, size) : at.key();
    }

    private ByteBuffer value(RocksIterator at) {
      int size = at.value(buffer);
      return fitted(size) ? ByteBuffer.wrap(buffer, 0, size) : ByteBuffer.wrap(at.value());
    }

    /** Returns whether the buffer has taken all of something that is safe to load. */
    private boolean fitted(int size) {
      if (size > MAX_SCANNED_BYTES) {
        throw new StateDamage("it holds a key or a value of " + size + " bytes");
      }
      return size <= buffer.length;
    }

    @Override
    public void close() {
      if (pins.remove(this)) {
        options.close();
        db.releaseSnapshot(snapshot);
      }
    }
  }
}
