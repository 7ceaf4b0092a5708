package dev.tagma.internal.nfs;

import dev.tagma.internal.util.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/**
 * Reads the {@link TcpTable} for all who ask. However many do, that takes at most a tenth of the
 * gateway's thread.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Those fail only once the gateway has closed.
final class TcpPoller {
  private static final long MIN_PAUSE_MICROS = 10_000;

  private final ScheduledExecutorService loop;
  private List<Predicate<TcpTable>> askers = new ArrayList<>();
  private long nextMicros;

  TcpPoller(ScheduledExecutorService loop) {
    this.loop = loop;
  }

  /** Shows one new table of the gateway's port after another, until the asker returns true. */
  void until(int port, Predicate<TcpTable> asker) {
    askers.add(asker);
    if (askers.size() == 1) {
      loop.schedule(
          () -> poll(port), nextMicros - Clock.SYSTEM.elapsedMicros(), TimeUnit.MICROSECONDS);
    }
  }

  private void poll(int port) {
    long start = Clock.SYSTEM.threadCpuMicros();
    TcpTable table = TcpTable.read(port);
    long cost = Clock.SYSTEM.threadCpuMicros() - start;
    nextMicros = Clock.SYSTEM.elapsedMicros() + Math.max(MIN_PAUSE_MICROS, 9 * cost);
    List<Predicate<TcpTable>> due = askers;
    askers = new ArrayList<>();
    for (Predicate<TcpTable> asker : due) {
      if (!asker.test(table)) {
        until(port, asker);
      }
    }
  }
}
