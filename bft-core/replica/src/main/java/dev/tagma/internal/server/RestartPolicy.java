package dev.tagma.internal.server;

/**
 * Says what restarts a replica's process after it has stopped for a proactive recovery. If nothing
 * would restart it, the replica recovers within its running process.
 */
public enum RestartPolicy {
  /** Nothing restarts the process, because the replica is embedded in an application. */
  NONE,
  /**
   * The watchdog restarts the process, but only for a recovery that it requested by creating the
   * file {@code recover}.
   */
  WATCHDOG,
  /**
   * A supervisor such as systemd always restarts the process, even for a recovery that an admin
   * requested over the network.
   */
  SUPERVISOR
}
