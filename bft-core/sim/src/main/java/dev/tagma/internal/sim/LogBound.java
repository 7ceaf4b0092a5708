package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.protocol.Batch;
import java.util.ArrayDeque;
import java.util.Deque;

/** How large a replica's log may be, given the batches that it has taken. */
final class LogBound {
  /** The log holds up to 4 windows for peers, and 7 that are not stored. */
  private static final int WINDOWS = 11;

  /** For those slots' other records, and the batches that were fetched and not given a slot. */
  private static final long BYTES_PER_WINDOW_SLOT = 16 << 10;

  /**
   * A replica with a stream keeps 10 windows of its own bundles, which the log holds up to twice.
   */
  private static final long RESERVE_BYTES_PER_WINDOW_SLOT = 10 * 2 * 160;

  private final Deque<Integer> recent = new ArrayDeque<>();
  private final int window;
  private final long reserveBytes;
  private long batchBytes;

  LogBound(Cluster cluster) {
    window = Math.max(8, cluster.cadence().window());
    reserveBytes = cluster.hasStreams() ? window * RESERVE_BYTES_PER_WINDOW_SLOT : 0;
  }

  void onBatch(Batch batch) {
    recent.add(batch.size());
    batchBytes += batch.size() - (recent.size() > WINDOWS * window ? recent.remove() : 0);
  }

  long bytes(long largestCall) {
    return batchBytes
        + reserveBytes
        + window * BYTES_PER_WINDOW_SLOT * Math.max(1, largestCall / 100);
  }
}
