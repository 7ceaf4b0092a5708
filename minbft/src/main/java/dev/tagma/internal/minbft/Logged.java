package dev.tagma.internal.minbft;

/** A value, and the address of the record that holds it. */
record Logged<T>(T value, long address) {
  /** The address of a value that is not in the log, and so keeps no record from being dropped. */
  static final long NOWHERE = Long.MAX_VALUE;
}
