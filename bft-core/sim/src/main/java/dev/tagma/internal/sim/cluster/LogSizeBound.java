package dev.tagma.internal.sim.cluster;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.protocol.Batch;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * Computes how large a correct replica's log may be, from the sizes of the batches that the replica
 * has given slots. A larger log means that the replica fails to drop old records.
 */
public final class LogSizeBound {
  /**
   * How many windows of batches the log may hold: 4 that are kept for lagging peers, and 7 that the
   * stored state does not cover yet.
   */
  private static final int WINDOWS = 11;

  /**
   * The allowance, for each slot of one window, for all records other than those batches. It
   * includes batches that were fetched and never given a slot.
   */
  private static final long BYTES_PER_WINDOW_SLOT = 16 << 10;

  /**
   * The allowance, for each slot of one window, for the bundles that a replica with a stream keeps
   * for the next epoch: 10 windows of them, each logged up to twice, at 160 bytes each.
   */
  private static final long RESERVE_BYTES_PER_WINDOW_SLOT = 10 * 2 * 160;

  /** The sizes of the latest {@code WINDOWS * window} batches, oldest first. */
  private final Deque<Integer> recentBatchSizes = new ArrayDeque<>();

  private final int window;
  private final long reserveBytes;
  private long batchBytes;

  LogSizeBound(ClusterConfig cluster) {
    window = Math.max(8, cluster.checkpointInterval().window());
    reserveBytes = cluster.protocol().needsUsig() ? window * RESERVE_BYTES_PER_WINDOW_SLOT : 0;
  }

  void onBatch(Batch batch) {
    recentBatchSizes.add(batch.size());
    batchBytes +=
        batch.size() - (recentBatchSizes.size() > WINDOWS * window ? recentBatchSizes.remove() : 0);
  }

  /**
   * Returns the largest size that the log may have now.
   *
   * @param largestCall the size of the workload's largest call, in bytes. The allowance for other
   *     records grows with it, since those include fetched batches
   */
  public long bytes(long largestCall) {
    return batchBytes
        + reserveBytes
        + window * BYTES_PER_WINDOW_SLOT * Math.max(1, largestCall / 100);
  }
}
