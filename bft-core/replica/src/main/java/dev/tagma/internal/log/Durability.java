package dev.tagma.internal.log;

/** What a log survives. */
public enum Durability {
  /** A power cut: each group of records is synced to the disk. */
  SYNC,
  /** A crash of the process only. After an unclean reboot the log counts as lost. */
  OS
}
