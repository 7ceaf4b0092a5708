package dev.tagma.internal.replica.env;

/**
 * Storage for the time at which the last complete scrub of the state ended. The time survives
 * restarts and epochs, so that they do not upset the schedule of background scrubs.
 */
public interface LastScrubStore {
  /**
   * Returns when the last complete scrub ended, in milliseconds since 1970, or 0 if none is known.
   */
  long lastPass();

  void record(long wallMillis);
}
