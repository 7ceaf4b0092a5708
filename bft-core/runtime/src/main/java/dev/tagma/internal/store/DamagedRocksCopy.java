package dev.tagma.internal.store;

import dev.tagma.Bytes;
import dev.tagma.internal.text.Text;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksObject;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A {@link DamagedCopy} in a RocksDB folder. The database is opened read-only at the first read. If
 * it cannot be opened, every key counts as missing.
 */
public final class DamagedRocksCopy implements DamagedCopy {
  private static final Logger LOG = LoggerFactory.getLogger(DamagedRocksCopy.class);

  private final Path folder;
  private final Deque<RocksObject> resources = new ArrayDeque<>();
  private boolean openAttempted;
  private @Nullable RocksDB db;

  public DamagedRocksCopy(Path folder) {
    this.folder = folder;
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    if (!openAttempted) {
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
    openAttempted = true;
    RocksDB.loadLibrary();
    Options options = RocksOptions.forDamagedCopy(resources::addFirst);
    try {
      db = RocksDB.openReadOnly(options, folder.toString());
      resources.addFirst(db);
    } catch (RocksDBException e) {
      LOG.warn("{} cannot be opened, so all of the state is fetched: {}", folder, Text.reason(e));
    }
  }
}
