package dev.tagma.internal.lifecycle;

import java.io.IOException;

/**
 * Where a replica keeps, across restarts, whether a proactive recovery is due and how the last one
 * went.
 */
public interface RecoveryStorage {
  /**
   * The outcome of the last recovery.
   *
   * @param endedMillis when it ended, in milliseconds since 1970, or 0 if there has been none
   */
  record LastRecovery(long endedMillis, String report) {}

  /**
   * Returns whether a recovery has been requested and has not ended. Until it ends, every start is
   * a recovery.
   */
  boolean isDue();

  /**
   * Returns how long ago the replica stopped for the recovery that is due, or 0 if that is not
   * known.
   */
  long downtimeMillis() throws IOException;

  LastRecovery last();

  /** Stores a recovery's report, after which no recovery is due. */
  void finish(LastRecovery ended) throws IOException;
}
