package dev.tagma.internal.replica;

import dev.tagma.internal.abort.Stop;
import dev.tagma.internal.protocol.Protocol;
import java.util.Optional;

/** Times what the ordering stage waits for, for the metrics and to notice a stalled disk. */
final class WaitTimers {
  /** How long something has been awaited without any progress. */
  private static final class Timer {
    private long progress = -1;
    long millis;

    void tick(boolean isAwaited, long newProgress) {
      millis = isAwaited && newProgress == progress ? millis + Protocol.TICK_MILLIS : 0;
      progress = isAwaited ? newProgress : -1;
    }
  }

  /** Executors that are all up agree on an abort sooner, which is then nothing to report. */
  private static final long BRIEF_MILLIS = 2_000;

  private final OrderParts parts;
  private final Timer slot = new Timer();
  private final Timer checkpoint = new Timer();
  private final Timer sync = new Timer();
  private long ownCheckpoint;

  WaitTimers(OrderParts parts) {
    this.parts = parts;
  }

  void onOwnCheckpoint(long number) {
    ownCheckpoint = number;
  }

  void tick() {
    long stable = parts.keeper.stableSlot();
    slot.tick(parts.feed.isExecuting(), parts.feed.executed());
    checkpoint.tick(ownCheckpoint > stable && !parts.feed.isFetching(), stable);
    sync.tick(parts.outbox.isSyncing(), parts.outbox.durable());
  }

  /** Returns whether one sync of the log has lasted from the last tick to this. */
  boolean isDiskStalled() {
    return sync.millis > 0;
  }

  Monitor.Waits waits(Optional<Stop> unfinished) {
    return new Monitor.Waits(
        parts.leadership.longestWaitMillis(),
        slot.millis,
        checkpoint.millis,
        unfinished.filter(unused -> slot.millis >= BRIEF_MILLIS).map(Stop::describe));
  }
}
