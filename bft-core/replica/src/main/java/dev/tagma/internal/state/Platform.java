package dev.tagma.internal.state;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.epoch.Change;
import java.util.Optional;

/** The platform's own entries in the replicated state, other than those of sessions. */
public final class Platform {
  public static final Bytes TIME = Keyspace.PLATFORM.key("time");

  /** That of the epoch which runs the next slot. */
  public static final Bytes CONFIGURATION = Keyspace.PLATFORM.key("configuration");

  /** The one that led to that configuration. */
  public static final Bytes CHANGE = Keyspace.PLATFORM.key("change");

  private Platform() {}

  /** Reads the value of {@link #CHANGE}, if that has ended an epoch. */
  public static Optional<Change> changeEnding(Cluster cluster, Optional<Bytes> stored) {
    return stored
        .map(bytes -> StateDamage.decode("its last change", bytes, Change::read))
        .filter(change -> change.epoch() > cluster.epoch());
  }
}
