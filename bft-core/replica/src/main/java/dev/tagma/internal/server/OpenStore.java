package dev.tagma.internal.server;

import dev.tagma.internal.state.RocksStore;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * A replica's store, which stays open from one epoch to the next. Clients wait through each change
 * of epoch, and to close RocksDB and open it again would be the longest part of that.
 */
final class OpenStore implements AutoCloseable {
  private final Path folder;
  private @Nullable RocksStore store;

  OpenStore(Path folder) {
    this.folder = folder;
  }

  /** Returns the store, for a role whose readers and pins end with it. */
  RocksStore lendTo(Role role) {
    if (store == null) {
      store = new RocksStore(folder);
    }
    role.own(store::endReads);
    return store;
  }

  /** Closes the store until it is next lent. No role may be open. */
  @Override
  public void close() {
    if (store != null) {
      store.close();
      store = null;
    }
  }
}
