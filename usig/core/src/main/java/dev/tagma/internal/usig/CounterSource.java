package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import java.io.IOException;
import java.nio.file.Path;

/** Where the counters of one new cluster come from. */
public interface CounterSource {
  UsigForm form();

  /**
   * Provides a replica's counter.
   *
   * @param keys the replica's own keys
   * @param folder where to put a counter that is made here and lives outside the replica
   */
  UsigPin make(ReplicaId replica, KeyFolder keys, Path folder) throws IOException;
}
