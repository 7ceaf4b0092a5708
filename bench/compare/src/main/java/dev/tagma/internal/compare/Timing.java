package dev.tagma.internal.compare;

import java.time.Duration;

/**
 * How long and how often each contender runs.
 *
 * @param isSmokeTest whether all sizes are divided by 100
 */
record Timing(Duration warmUp, Duration run, int runs, boolean isSmokeTest) {
  /** Returns a size of a load, which is never below 1. */
  int sized(int size) {
    return isSmokeTest ? Math.max(1, size / 100) : size;
  }
}
