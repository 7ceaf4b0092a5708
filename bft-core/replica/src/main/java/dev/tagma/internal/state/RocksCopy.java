package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.util.Text;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A damaged RocksDB folder. It is opened at the first read, and never written. */
public final class RocksCopy implements DamagedCopy {
  private static final Logger LOG = LoggerFactory.getLogger(RocksCopy.class);

  /** With any limit, a table is opened only when it is read, so a bad one spoils no other. */
  private static final int OPEN_FILES = 512;

  private final Path folder;
  private @Nullable Options options;
  private @Nullable RocksDB db;

  public RocksCopy(Path folder) {
    this.folder = folder;
  }

  @Override
  public Optional<Bytes> get(Bytes key) {
    if (options == null) {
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
    if (db != null) {
      db.close();
      db = null;
    }
    if (options != null) {
      options.close();
    }
  }

  private void open() {
    RocksDB.loadLibrary();
    options = new Options().setParanoidChecks(false).setMaxOpenFiles(OPEN_FILES);
    try {
      db = RocksDB.openReadOnly(options, folder.toString());
    } catch (RocksDBException e) {
      LOG.warn("{} cannot be opened, so all of the state is fetched: {}", folder, Text.reason(e));
    }
  }
}
