package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.text.Text;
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
 * A temporary folder with RocksDB tables, which lasts for one command. It keeps the command's large
 * indices on disk, so that the heap stays small. Thread-safe.
 */
public final class ScratchSpace implements Closeable {
  private static final long BUFFER_BYTES = 4 << 20;

  private final Path folder;
  private final DataLock lock;
  private final LRUCache cache;
  private final BloomFilter filter;
  private final Options options;
  private final WriteOptions withoutWal;
  private final RocksDB db;
  /** The last number that was given to a table or a path. */
  private final AtomicLong lastId = new AtomicLong();

  /** A consumer of values that may throw {@link IOException}. */
  public interface Visitor<T> {
    void visit(T value) throws IOException;
  }

  /**
   * Creates a scratch space under {@code home/tmp/}, and deletes any that dead processes have left
   * there. If {@code home} is not writable, the system's temporary folder is used.
   */
  public ScratchSpace(Path home) throws IOException {
    folder = Files.isWritable(home)
        ? Files.createTempDirectory(deleteAbandonedIn(parentIn(home)), "")
        : Files.createTempDirectory("tagma-archive-");
    lock = DataLock.acquire(folder, "command");
    RocksDB.loadLibrary();
    cache = new LRUCache(2 * BUFFER_BYTES);
    filter = new BloomFilter(10);
    withoutWal = new WriteOptions().setDisableWAL(true);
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

  /** Returns an unused path in the temporary folder. */
  public Path newPath() {
    return folder.resolve(Long.toString(lastId.incrementAndGet()));
  }

  public <T extends Encodable> Table<T> newTable(Function<Decoder, T> reader) {
    return new Table<>(lastId.incrementAndGet(), reader);
  }

  @Override
  public void close() throws IOException {
    List.of(db, options, withoutWal, filter, cache).forEach(RocksObject::close);
    Folders.delete(folder);
    lock.close();
  }

  /**
   * Creates {@code parent} if need be, deletes the scratch folders in it whose processes have died,
   * and returns it.
   */
  private static Path deleteAbandonedIn(Path parent) throws IOException {
    for (Path old : Folders.list(Files.createDirectories(parent, KeyFolder.OWNER_ONLY))) {
      try {
        // A folder whose lock file names no process yet is still being created.
        if (DataLock.holder(old).isPresent() && !DataLock.isHeld(old)) {
          Folders.delete(old);
        }
      } catch (IOException | UncheckedIOException e) {
        // Another command is deleting the same folder.
      }
    }
    return parent;
  }

  private IOException failure(RocksDBException cause) {
    return new IOException(
        "the scratch folder " + folder + " cannot be used: " + Text.reason(cause));
  }

  /**
   * A sorted map on disk. All tables share one database, in which each prefixes its keys with its
   * id.
   */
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
        db.put(withoutWal, key(key), value.encode());
      } catch (RocksDBException e) {
        throw failure(e);
      }
    }

    /**
     * Visits the values that the table holds at the time of the call, in the order of their keys.
     */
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
