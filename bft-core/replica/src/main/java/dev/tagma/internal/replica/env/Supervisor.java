package dev.tagma.internal.replica.env;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.epoch.EpochCertificate;
import java.util.Optional;

/**
 * The owner of a {@code Replica}. A replica instance lasts for at most one epoch, and its
 * supervisor starts a new instance for the next.
 */
public interface Supervisor {
  /**
   * Receives the epoch certificate, which proves that the current epoch has ended. It must not
   * block.
   */
  void onEpochCertificate(EpochCertificate certificate);

  /**
   * Returns the reason why this replica could not run in a proposed configuration, or empty if it
   * could. It may read files.
   */
  Optional<String> objection(ClusterConfig next);

  /** Returns the status of proactive recoveries, which outlast an epoch. */
  RecoveryStatus recovery();
}
