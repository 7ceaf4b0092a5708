package dev.tagma.internal.replica.env;

import dev.tagma.internal.replica.peer.AdminMessage;

/** A replica's proactive recovery, as its stages see it. No method blocks or waits for a stage. */
public interface RecoveryStatus {
  /** Returns whether the replica was restarted for a recovery, which has not ended yet. */
  boolean isRunning();

  /** Answers an admin's question about the recovery, which may also be a request to begin one. */
  AdminMessage.RecoveryState onAsked(AdminMessage.AskRecovery question);

  /**
   * Counts a completed state transfer towards the report of the running recovery, if there is one.
   */
  void onFetched(long bytesFromPeers);

  /** Notes in the report of any running recovery that the state root was not the cluster's. */
  void onStateDiverged();
}
