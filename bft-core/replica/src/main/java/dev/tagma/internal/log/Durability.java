package dev.tagma.internal.log;

/** The kind of failure that a replica's log survives. */
public enum Durability {
  /** The log survives a power cut, because each group of records is synced to the disk. */
  SYNC,
  /**
   * The log survives only a crash of the process, because syncing is left to the operating system.
   * If the machine reboots without a clean stop of the replica, the log counts as lost.
   */
  OS
}
