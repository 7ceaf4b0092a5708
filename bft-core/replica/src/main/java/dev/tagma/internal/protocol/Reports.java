package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Paces the reports in which replicas tell each other where they stand. A peer is sent only what it
 * already lacked at its last report, and so is not merely on its way.
 *
 * @param <T> where this replica stands
 */
public final class Reports<T> {
  private static final int TICKS_PER_REPORT = 2;
  private static final int TICKS_PER_REPEAT = 6;

  private record Exchange<T>(T ours, long tick) {}

  private final Map<ReplicaId, Exchange<T>> last = new HashMap<>();
  private long ticks;

  /** Takes a tick, and now and then has this replica report, or repeat what still waits. */
  public void onTick(Runnable report, Runnable repeat) {
    if (ticks % TICKS_PER_REPORT == 0) {
      report.run();
    }
    if (ticks++ % TICKS_PER_REPEAT == 0) {
      repeat.run();
    }
  }

  /**
   * Takes a peer's report, and returns where this replica stood at the one before. Returns nothing
   * for its first, and for any but the first in a tick.
   */
  public Optional<T> onReport(ReplicaId peer, T ours) {
    Exchange<T> before = last.get(peer);
    if (before != null && before.tick() == ticks) {
      return Optional.empty();
    }
    last.put(peer, new Exchange<>(ours, ticks));
    return Optional.ofNullable(before).map(Exchange::ours);
  }
}
