package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;

/**
 * What a replica provides to its {@link Protocol}, one capability in each component. All of a
 * protocol's effects go through these, or through the {@link TrustedCounter}. The protocol calls
 * them on the ordering stage. No method calls back into the protocol, and only
 * {@link ProtocolReports#raiseAlarm} may block.
 *
 * <p><b>Durable before sent.</b> The host delays each of the protocol's messages, USIG calls and
 * stable checkpoints until everything that was logged or appended before it is on disk. So a
 * protocol only has to log a vote before it sends the vote, and no crash can make the replica
 * forget a vote that a peer has seen. Nothing waits for a record of
 * {@link ProtocolLog#writeLazily}.
 *
 * @param history this replica's history. It is not a copy, so it shows later changes
 */
public record Host(
    ReplicaId self,
    Keyring keyring,
    ProtocolLog log,
    ProtocolNetwork network,
    History history,
    HistoryWriter historyWriter,
    ProtocolBatches batches,
    ProtocolExecution execution,
    ProtocolReports reports) {
  /**
   * The clock skew that replicas tolerate. A backup delays a batch whose time is further ahead of
   * its own clock than this, and complains of a primary whose batches are further behind.
   */
  public static final long SKEW_MILLIS = 10_000;

  /** Returns the configuration of the current epoch. */
  public ClusterConfig cluster() {
    return keyring.cluster();
  }
}
