package dev.tagma.internal.server;

import dev.tagma.internal.store.CacheSizes;
import dev.tagma.internal.store.RocksStore;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a replica's RocksDB store open from one epoch to the next. Clients wait during each change
 * of epoch, and closing and reopening RocksDB would be the longest part of that wait.
 */
final class StoreHolder implements AutoCloseable {
  private final Path folder;
  private final CacheSizes cacheSizes;
  private @Nullable RocksStore store;

  StoreHolder(Path folder, CacheSizes cacheSizes) {
    this.cacheSizes = cacheSizes;
    this.folder = folder;
  }

  /**
   * Returns the store for a mode to use, and opens it if necessary. When the mode closes, the
   * store's readers and RocksDB snapshots are released, but the store stays open.
   */
  RocksStore lendTo(ReplicaMode mode) {
    if (store == null) {
      store = new RocksStore(folder, cacheSizes, sequence -> {});
      store.compactIfFilesNeedIt();
    }
    mode.own(store::closeReaders);
    return store;
  }

  /** Closes the store until the next {@link #lendTo}. No mode may be open. */
  @Override
  public void close() {
    if (store != null) {
      store.close();
      store = null;
    }
  }
}
