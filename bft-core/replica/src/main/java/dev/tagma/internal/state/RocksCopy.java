package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.Text;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.BloomFilter;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksObject;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A damaged RocksDB folder. It is opened at the first read, and never written. */
public final class RocksCopy implements DamagedCopy {
  private static final Logger LOG = LoggerFactory.getLogger(RocksCopy.class);

  private final Path folder;
  private final Deque<RocksObject> resources = new ArrayDeque<>();
  private boolean hasTried;
  private @Nullable RocksDB db;

  public RocksCopy(Path folder) {
    this.folder = folder;
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    if (!hasTried) {
      open();
    }
    try {
      return db == null
          ? Optional.empty()
          : Optional.ofNullable(db.get(key.toByteArray())).map(Bytes::of);
    } catch (RocksDBException e) {
      return Optional.empty();
    }
  }

  @Override
  public void close() {
    db = null;
    resources.forEach(RocksObject::close);
  }

  private void open() {
    hasTried = true;
    RocksDB.loadLibrary();
    // Each block is read about once. A table's filter is used only if some policy is set.
    BloomFilter filter = new BloomFilter(RocksStore.BLOOM_BITS);
    Options options = new Options()
        .setParanoidChecks(false)
        // With any limit, a table is opened only when it is read, so a bad one spoils no other.
        .setMaxOpenFiles(FileLimit.PROCESS.storeFiles())
        .setTableFormatConfig(
            new BlockBasedTableConfig().setNoBlockCache(true).setFilterPolicy(filter));
    resources.addAll(List.of(options, filter));
    try {
      db = RocksDB.openReadOnly(options, folder.toString());
      resources.addFirst(db);
    } catch (RocksDBException e) {
      LOG.warn("{} cannot be opened, so all of the state is fetched: {}", folder, Text.reason(e));
    }
  }
}
