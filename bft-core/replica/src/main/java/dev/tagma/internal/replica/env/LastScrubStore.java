package dev.tagma.internal.replica.env;

/**
 * Storage for the time at which the last complete pass ended, which survives restarts and epochs.
 */
public interface LastScrubStore {
  /** Returns when the last pass ended, in milliseconds since 1970, or 0 if no pass is known. */
  long lastPass();

  void record(long wallMillis);
}
