package dev.tagma.internal.backup;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.state.Keyspace;
import dev.tagma.internal.state.Platform;
import dev.tagma.internal.state.RocksStore;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntConsumer;

/**
 * Gives a new cluster a backup's state. The service's entries and the agreed time stay. Sessions do
 * not, since their clients were another cluster's.
 */
public record Restoration(Path file, BackupFile.Header header, IntConsumer progress)
    implements ClusterCreator.Origin {
  private static final int DELETES_AT_ONCE = 50_000;

  @Override
  public ExecutionRules rules() {
    return header.cluster().rules();
  }

  @Override
  public Snapshot write(Cluster cluster, Path folder) throws IOException {
    try (RocksStore store = new RocksStore(folder)) {
      StoredState state = BackupFile.load(file, header, store, progress);
      for (List<Bytes> keys = platformKeys(store); !keys.isEmpty(); keys = platformKeys(store)) {
        Writes deletes = new Writes();
        keys.forEach(deletes::delete);
        state.storePartial(deletes);
      }
      Writes writes = new Writes();
      writes.put(Platform.CONFIGURATION, Bytes.of(cluster.encode()));
      // Slot 0 stands for the empty state.
      state.store(state.prepare(
          header.checkpoint().slot() + 1,
          Digest.of(new Encoder().value(cluster).value(header.checkpoint())),
          writes));
      return state.snapshot();
    }
  }

  private static List<Bytes> platformKeys(Store store) {
    Bytes prefix = Keyspace.PLATFORM.key(Bytes.EMPTY);
    List<Bytes> keys = new ArrayList<>();
    try (Store.Reader reader = store.reader()) {
      for (Iterator<Map.Entry<Bytes, Bytes>> entries = reader.scan(prefix, prefix);
          entries.hasNext() && keys.size() < DELETES_AT_ONCE; ) {
        Optional.of(entries.next().getKey())
            .filter(key -> !key.equals(Platform.TIME))
            .ifPresent(keys::add);
      }
    }
    return keys;
  }
}
