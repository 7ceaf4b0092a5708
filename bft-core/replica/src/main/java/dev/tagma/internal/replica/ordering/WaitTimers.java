package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogCompactor;
import dev.tagma.internal.replica.viewchange.PrimaryTracker;
import java.util.Optional;

/**
 * Measures how long the ordering stage has been waiting for execution, for a stable checkpoint and
 * for the disk. The times feed the metrics, and reveal a stalled disk.
 */
final class WaitTimers {
  /** Measures how long one thing has been awaited without any progress. */
  private static final class Timer {
    private long progress = -1;
    long millis;

    void tick(boolean isAwaited, long newProgress) {
      millis = isAwaited && newProgress == progress ? millis + Protocol.TICK_MILLIS : 0;
      progress = isAwaited ? newProgress : -1;
    }
  }

  /**
   * A stuck operation is reported only once its slot has taken this long. If all executors are up,
   * they agree on an abort sooner, and the operator has nothing to do.
   */
  private static final long REPORT_STUCK_AFTER_MILLIS = 2_000;

  private final ExecutionFeed feed;
  private final LogCompactor compactor;
  private final DurabilityBarrier barrier;
  private final PrimaryTracker primaryTracker;
  private final Timer slot = new Timer();
  private final Timer checkpoint = new Timer();
  private final Timer sync = new Timer();
  private long ownCheckpoint;

  WaitTimers(
      ExecutionFeed feed,
      LogCompactor compactor,
      DurabilityBarrier barrier,
      PrimaryTracker primaryTracker) {
    this.feed = feed;
    this.compactor = compactor;
    this.barrier = barrier;
    this.primaryTracker = primaryTracker;
  }

  void onOwnCheckpoint(long number) {
    ownCheckpoint = number;
  }

  void tick() {
    long stable = compactor.stableSlot();
    slot.tick(feed.isExecuting(), feed.executed());
    checkpoint.tick(ownCheckpoint > stable && !feed.isFetching(), stable);
    sync.tick(barrier.isSyncing(), barrier.durable());
  }

  /**
   * Returns whether a sync of the log has been pending since the previous tick without any
   * progress.
   */
  boolean isDiskStalled() {
    return sync.millis > 0;
  }

  ReplicaListener.Waits waits(Optional<StopPoint> stuckOperation) {
    return new ReplicaListener.Waits(
        primaryTracker.longestWaitMillis(),
        slot.millis,
        checkpoint.millis,
        stuckOperation
            .filter(unused -> slot.millis >= REPORT_STUCK_AFTER_MILLIS)
            .map(StopPoint::describe));
  }
}
