package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Paces the progress reports by which replicas tell each other what they have, so that peers resend
 * the rest. A peer is resent only what this replica already had at that peer's previous report,
 * because anything newer may still be on its way.
 *
 * @param <T> the protocol's description of a replica's progress
 */
public final class ProgressPacer<T> {
  private static final int TICKS_PER_REPORT = 2;
  private static final int DEFAULT_TICKS_PER_REPEAT = 6;

  /** This replica's own progress at the tick in which a peer's report arrived. */
  private record ProgressAtReport<T>(T ownProgress, long tick) {}

  private final Map<ReplicaId, ProgressAtReport<T>> lastReports = new HashMap<>();
  private final int ticksPerRepeat;
  private long ticks;

  /** Creates a pacer that repeats unanswered messages every 6 ticks (300 ms). */
  public ProgressPacer() {
    this(DEFAULT_TICKS_PER_REPEAT);
  }

  public ProgressPacer(int ticksPerRepeat) {
    this.ticksPerRepeat = ticksPerRepeat;
  }

  /**
   * Counts a tick of 50 ms, and runs the periodic actions that are due.
   *
   * @param report sends this replica's progress report, and runs every 2 ticks (100 ms)
   * @param repeat resends this replica's messages that are still unanswered
   */
  public void onTick(Runnable report, Runnable repeat) {
    if (ticks % TICKS_PER_REPORT == 0) {
      report.run();
    }
    if (ticks++ % ticksPerRepeat == 0) {
      repeat.run();
    }
  }

  /**
   * Records that a peer's report has arrived, and returns this replica's own progress as it was at
   * that peer's previous report. The result is empty for a peer's first report, and for further
   * reports within one tick, so that a peer cannot draw more than one answer a tick.
   */
  public Optional<T> onReport(ReplicaId peer, T ownProgress) {
    ProgressAtReport<T> before = lastReports.get(peer);
    if (before != null && before.tick() == ticks) {
      return Optional.empty();
    }
    lastReports.put(peer, new ProgressAtReport<>(ownProgress, ticks));
    return Optional.ofNullable(before).map(ProgressAtReport::ownProgress);
  }
}
