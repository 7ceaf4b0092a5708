package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ReplicaId;
import java.util.HashMap;
import java.util.Map;

/**
 * Tells which replicas' execution lags. A result needs a quorum, so a primary that executes faster
 * than the backups must not let one client build up a backlog there.
 */
final class Backlogs {
  /** Execution lags when a slot has been ready for this long, and has not run. */
  private static final int LAG_TICKS = 4;

  /** A backup that lags says so at each tick, and is believed for this long. */
  private static final int REPORT_TICKS = 3;

  private record Report(long executed, long tick) {}

  /** The last slot that was ready at each of the last ticks. */
  private final long[] ready = new long[LAG_TICKS];

  private final Map<ReplicaId, Report> reports = new HashMap<>();
  private long ticks;

  /** Returns whether this replica's own execution lags. */
  boolean tick(ExecutionFeed feed) {
    int index = (int) (ticks++ % LAG_TICKS);
    boolean lags = feed.isExecuting() && feed.executed() < ready[index];
    ready[index] = feed.assurance().reach();
    reports.values().removeIf(report -> ticks - report.tick() > REPORT_TICKS);
    return lags;
  }

  void onReport(ReplicaId backup, long executed) {
    reports.put(backup, new Report(executed, ticks));
  }

  /** Counts the backups that lag, and are more than a slot behind. One long slot is no backlog. */
  long countBehind(long executed) {
    return reports.isEmpty()
        ? 0
        : reports.values().stream()
            .filter(report -> report.executed() < executed - 1)
            .count();
  }
}
