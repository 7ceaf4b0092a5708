package dev.tagma.internal.backup;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.SystemKeys;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import dev.tagma.internal.store.rocks.RocksStore;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntConsumer;

/**
 * Writes a backup file's state as the initial state of a new cluster. The service's entries and the
 * agreed time are kept. Sessions and all other platform entries are deleted, since they belong to
 * the old cluster and its clients.
 */
public record BackupRestorer(BackupSource source, BackupFile.Header header, IntConsumer progress)
    implements ClusterCreator.InitialState {
  private static final int DELETES_AT_ONCE = 50_000;

  @Override
  public ExecutionRules rules() {
    return header.cluster().rules();
  }

  @Override
  public CheckpointId write(ClusterConfig cluster, Path folder) throws IOException {
    try (RocksStore store = new RocksStore(folder)) {
      StoredState state = BackupFile.load(source, header, store, progress);
      for (List<Bytes> keys = platformKeys(store); !keys.isEmpty(); keys = platformKeys(store)) {
        Writes deletes = new Writes();
        keys.forEach(deletes::delete);
        state.storePartial(deletes);
      }
      Writes writes = new Writes();
      writes.put(SystemKeys.CONFIGURATION, Bytes.of(cluster.encode()));
      // Use the slot after the backup's, so that it is never 0, which means an empty state.
      state.store(state.computeNext(
          header.checkpoint().slot() + 1,
          Digest.of(new Encoder().value(cluster).value(header.checkpoint())),
          writes));
      return state.checkpoint();
    }
  }

  /**
   * Returns the next batch of platform keys to delete. The key of the agreed time is never among
   * them.
   */
  private static List<Bytes> platformKeys(OrderedStore store) {
    Bytes prefix = Keyspace.SYSTEM.key(Bytes.EMPTY);
    List<Bytes> keys = new ArrayList<>();
    try (OrderedStore.Reader reader = store.reader()) {
      for (Iterator<Map.Entry<Bytes, Bytes>> entries = reader.scan(prefix, prefix);
          entries.hasNext() && keys.size() < DELETES_AT_ONCE; ) {
        Optional.of(entries.next().getKey())
            .filter(key -> !key.equals(SystemKeys.TIME))
            .ifPresent(keys::add);
      }
    }
    return keys;
  }
}
