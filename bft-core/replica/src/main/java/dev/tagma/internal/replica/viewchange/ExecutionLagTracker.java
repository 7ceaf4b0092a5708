package dev.tagma.internal.replica.viewchange;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import java.util.HashMap;
import java.util.Map;

/**
 * Tracks whether this replica's execution lags, and on the primary which backups have reported that
 * theirs does. A client needs replies from a quorum, so a primary that executes faster than its
 * backups must not let one client build up a backlog there.
 */
final class ExecutionLagTracker {
  /**
   * Execution lags if a slot that was executable this many ticks of 50 ms ago has still not been
   * executed.
   */
  private static final int LAG_TICKS = 4;

  /**
   * How many ticks a backup's report of lag stays valid. A backup repeats its report at every tick
   * for as long as it lags.
   */
  private static final int REPORT_TICKS = 3;

  private record Report(long executed, long tick) {}

  /**
   * A ring buffer that holds, for each of the last {@link #LAG_TICKS} ticks, the last slot that was
   * executable then.
   */
  private final long[] executableAtTick = new long[LAG_TICKS];

  private final Map<ReplicaId, Report> reports = new HashMap<>();
  private long ticks;

  /** Counts a tick, and returns whether this replica's own execution lags. */
  boolean tick(ExecutionFeed feed) {
    int index = (int) (ticks++ % LAG_TICKS);
    boolean lags = feed.isExecuting() && feed.executed() < executableAtTick[index];
    executableAtTick[index] = feed.watermarks().lastExecutable();
    reports.values().removeIf(report -> ticks - report.tick() > REPORT_TICKS);
    return lags;
  }

  void onReport(ReplicaId backup, long executed) {
    reports.put(backup, new Report(executed, ticks));
  }

  /**
   * Counts the backups that report lag, and are at least two slots behind the primary. A backup
   * that is only one slot behind is running one long slot, which is not a backlog.
   *
   * @param executed the last slot that the primary has executed
   */
  long countBehind(long executed) {
    return reports.isEmpty()
        ? 0
        : reports.values().stream()
            .filter(report -> report.executed() < executed - 1)
            .count();
  }
}
