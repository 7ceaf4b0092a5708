package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.store.Keyspace;
import dev.tagma.internal.store.StateDamageException;
import java.util.Optional;

/**
 * The keys under which Tagma keeps the agreed time and the configuration in the replicated state.
 * Its other entries, such as sessions, have their keys defined by the classes that use them.
 */
public final class SystemKeys {
  /** The key of the agreed time. */
  public static final Bytes TIME = Keyspace.SYSTEM.key("time");

  /** The key of the configuration of the epoch in which the next slot will run. */
  public static final Bytes CONFIGURATION = Keyspace.SYSTEM.key("configuration");

  /** The key of the {@link ConfigChange} that led to the stored {@link #CONFIGURATION}. */
  public static final Bytes CHANGE = Keyspace.SYSTEM.key("change");

  private SystemKeys() {}

  /**
   * Decodes the value stored under {@link #CHANGE}, and returns the change if it leads to a later
   * epoch than that of {@code cluster}. Such a change has ended the epoch of {@code cluster}.
   */
  public static Optional<ConfigChange> changeEndingEpoch(
      ClusterConfig cluster, Optional<Bytes> stored) {
    return stored
        .map(bytes -> StateDamageException.decode("its last change", bytes, ConfigChange::read))
        .filter(change -> change.epoch() > cluster.epoch());
  }
}
