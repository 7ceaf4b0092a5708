package dev.tagma.internal.replica.ordering;

import dev.tagma.internal.abort.StopPoint;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.env.ReplicaListener;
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

  private final OrderingParts parts;
  private final Timer slot = new Timer();
  private final Timer checkpoint = new Timer();
  private final Timer sync = new Timer();
  private long ownCheckpoint;

  WaitTimers(OrderingParts parts) {
    this.parts = parts;
  }

  void onOwnCheckpoint(long number) {
    ownCheckpoint = number;
  }

  void tick() {
    long stable = parts.compactor.stableSlot();
    slot.tick(parts.feed.isExecuting(), parts.feed.executed());
    checkpoint.tick(ownCheckpoint > stable && !parts.feed.isFetching(), stable);
    sync.tick(parts.barrier.isSyncing(), parts.barrier.durable());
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
        parts.primaryTracker.longestWaitMillis(),
        slot.millis,
        checkpoint.millis,
        stuckOperation
            .filter(unused -> slot.millis >= REPORT_STUCK_AFTER_MILLIS)
            .map(StopPoint::describe));
  }
}
