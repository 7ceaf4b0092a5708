package dev.tagma.internal.lifecycle;

/** What a replica's process is doing. See {@link ReplicaLifecycle} for the transitions. */
public enum LifecycleState {
  /** The process has opened nothing yet. */
  STARTING,

  /** The epoch names the replica's keys, and the replica takes part with its log and its state. */
  MEMBER,

  /**
   * The replica is recovering, and has given up its log or lacks the keys that the epoch names. It
   * only asks for an epoch that names fresh keys.
   */
  REJOINING,

  /**
   * The replica has staged keys, and waits until an admin's change begins an epoch that names them.
   */
  JOINING,

  /** The epoch has left the replica out, and the replica serves its state to the new members. */
  RETIRING,

  /** The replica has stopped, because the new members have its state. */
  RETIRED,

  /**
   * The replica has stopped, because it is not a member and has nothing to serve or to wait for.
   */
  REMOVED,

  /** The replica has stopped, and its process is to be restarted for a proactive recovery. */
  AWAITING_RESTART;

  /** Returns whether the life cycle has ended, so that the process should exit. */
  public boolean hasEnded() {
    return this == RETIRED || this == REMOVED || this == AWAITING_RESTART;
  }
}
