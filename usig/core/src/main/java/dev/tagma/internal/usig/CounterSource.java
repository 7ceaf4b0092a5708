package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.crypto.KeyFolder;
import java.io.IOException;
import java.nio.file.Path;

/** A source of trusted counters for the replicas of one new cluster. */
public interface CounterSource {
  UsigForm form();

  /**
   * Provides a replica's counter, and returns what the configuration is to pin about it.
   *
   * @param keys the replica's key folder, which receives the key of a nonsecure counter
   * @param folder the counter folder to create, if this source makes a counter that runs outside
   *     the replica's process
   */
  UsigPin provideCounter(ReplicaId replica, KeyFolder keys, Path folder) throws IOException;
}
