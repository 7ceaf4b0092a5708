package dev.tagma.internal.sim;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.protocol.Batch;
import java.util.ArrayDeque;
import java.util.Deque;

/** How large a replica's log may be, given the batches that it has taken. */
final class LogBound {
  /** The log holds up to 4 windows for peers, and 7 that are not stored. */
  private static final int WINDOWS = 11;

  /** For those slots' other records, and the batches that were fetched and not given a slot. */
  private static final long BYTES_PER_WINDOW_SLOT = 16 << 10;

  private final Deque<Integer> recent = new ArrayDeque<>();
  private final int window;
  private long batchBytes;

  LogBound(Cadence cadence) {
    window = Math.max(8, cadence.window());
  }

  void onBatch(Batch batch) {
    recent.add(batch.size());
    batchBytes += batch.size() - (recent.size() > WINDOWS * window ? recent.remove() : 0);
  }

  long bytes(long largestCall) {
    return batchBytes + window * BYTES_PER_WINDOW_SLOT * Math.max(1, largestCall / 100);
  }
}
