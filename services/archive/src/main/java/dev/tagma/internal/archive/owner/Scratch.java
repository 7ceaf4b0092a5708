package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.util.Text;
import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.BloomFilter;
import org.rocksdb.IndexType;
import org.rocksdb.InfoLogLevel;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;
import org.rocksdb.RocksObject;
import org.rocksdb.WriteOptions;

/**
 * A folder and a map on disk that last as long as one command, so that its memory stays small.
 * Thread-safe.
 */
public final class Scratch implements Closeable {
  private static final long BUFFER_BYTES = 4 << 20;

  private final Path folder;
  private final DataLock lock;
  private final LRUCache cache;
  private final BloomFilter filter;
  private final Options options;
  private final WriteOptions unlogged;
  private final RocksDB db;
  private final AtomicLong tables = new AtomicLong();

  /** Is shown a table's values. */
  public interface Visitor<T> {
    void visit(T value) throws IOException;
  }

  /**
   * Makes one in a folder's {@code tmp/}, and deletes those that dead processes have left there.
   */
  public Scratch(Path home) throws IOException {
    folder = Files.isWritable(home)
        ? Files.createTempDirectory(swept(parentIn(home)), "")
        : Files.createTempDirectory("tagma-archive-");
    lock = DataLock.acquire(folder, "command");
    RocksDB.loadLibrary();
    cache = new LRUCache(2 * BUFFER_BYTES);
    filter = new BloomFilter(10);
    unlogged = new WriteOptions().setDisableWAL(true);
    options = new Options()
        .setCreateIfMissing(true)
        .setWriteBufferSize(BUFFER_BYTES)
        .setAvoidFlushDuringShutdown(true)
        .setAllowFAllocate(false)
        .setInfoLogLevel(InfoLogLevel.ERROR_LEVEL)
        .setTableFormatConfig(new BlockBasedTableConfig()
            .setBlockCache(cache)
            .setFilterPolicy(filter)
            .setIndexType(IndexType.kTwoLevelIndexSearch)
            .setPartitionFilters(true)
            .setCacheIndexAndFilterBlocks(true));
    try {
      db = RocksDB.open(options, folder.resolve("map").toString());
    } catch (RocksDBException e) {
      throw failure(e);
    }
  }

  public static Path parentIn(Path home) {
    return home.resolve("tmp");
  }

  /** Returns a path in it that is not in use. */
  public Path newPath() {
    return folder.resolve(Long.toString(tables.incrementAndGet()));
  }

  public <T extends Encodable> Table<T> newTable(Function<Decoder, T> reader) {
    return new Table<>(tables.incrementAndGet(), reader);
  }

  @Override
  public void close() throws IOException {
    List.of(db, options, unlogged, filter, cache).forEach(RocksObject::close);
    Folders.delete(folder);
    lock.close();
  }

  private static Path swept(Path parent) throws IOException {
    for (Path old : Folders.list(Files.createDirectories(parent, KeyFolder.OWNER_ONLY))) {
      try {
        // One that has no holder yet is being made.
        if (DataLock.holder(old).isPresent() && !DataLock.isHeld(old)) {
          Folders.delete(old);
        }
      } catch (IOException | UncheckedIOException e) {
        // Another command is deleting it too.
      }
    }
    return parent;
  }

  private IOException failure(RocksDBException cause) {
    return new IOException(
        "the scratch folder " + folder + " cannot be used: " + Text.reason(cause));
  }

  /** A part of the map. */
  public final class Table<T extends Encodable> {
    private final long id;
    private final Function<Decoder, T> reader;

    private Table(long id, Function<Decoder, T> reader) {
      this.id = id;
      this.reader = reader;
    }

    public Optional<T> get(Bytes key) throws IOException {
      try {
        return Optional.ofNullable(db.get(key(key))).map(value -> Decoder.decode(value, reader));
      } catch (RocksDBException e) {
        throw failure(e);
      }
    }

    public void put(Bytes key, T value) throws IOException {
      try {
        db.put(unlogged, key(key), value.encode());
      } catch (RocksDBException e) {
        throw failure(e);
      }
    }

    /** Goes through the values that it holds now, in the order of their keys. */
    public void forEach(Visitor<T> visitor) throws IOException {
      try (RocksIterator at = db.newIterator()) {
        for (at.seek(key(Bytes.EMPTY));
            at.isValid() && ByteBuffer.wrap(at.key()).getLong() == id;
            at.next()) {
          visitor.visit(Decoder.decode(at.value(), reader));
        }
        at.status();
      } catch (RocksDBException e) {
        throw failure(e);
      }
    }

    private byte[] key(Bytes key) {
      return new Encoder().fixed64(id).raw(key).toArray();
    }
  }
}
