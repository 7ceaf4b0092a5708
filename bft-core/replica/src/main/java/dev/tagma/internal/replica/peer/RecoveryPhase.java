package dev.tagma.internal.replica.peer;

/**
 * The phase of a replica's recovery. The constants' names are sent to admins, so they must not
 * change.
 */
public enum RecoveryPhase {
  /** No recovery is due. */
  NONE,
  /** A recovery is due, and the replica waits for its peers' permission to stop. */
  WAITING,
  /**
   * The replica has restarted. It works under its old keys, and asks for an epoch that names its
   * fresh keys.
   */
  RENEWING,
  /**
   * The replica has given up its log or lacks its keys. It does nothing but ask for an epoch that
   * names its fresh keys.
   */
  PETITIONING,
  /** The current epoch names the replica's fresh keys, and the replica scrubs its state. */
  AUDITING
}
