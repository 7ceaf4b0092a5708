package dev.tagma.internal.server;

/**
 * What starts a replica's process again after it has stopped to recover. Without that it recovers
 * within its process.
 */
public enum Restarter {
  /** An application embeds it. */
  NONE,
  /** Whoever has made the file {@code recover}. */
  WATCHDOG,
  /** Something does so in any case, also when an admin has asked. */
  SUPERVISOR
}
