package dev.tagma.internal.nfs;

import dev.tagma.internal.util.Clock;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import java.util.function.Predicate;

/**
 * Reads the {@link TcpTable} for all who ask, on a thread of its own, since a host may have very
 * many sockets. However many ask, that takes at most a tenth of a core.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Those fail only once the gateway has closed.
final class TcpPoller {
  private static final long MIN_PAUSE_MICROS = 10_000;

  private final ScheduledExecutorService loop;
  private final IntFunction<TcpTable> read;

  /** Its thread ends when it is idle, so it needs no closing. */
  private final Executor reader = new ThreadPoolExecutor(
      0,
      1,
      10,
      TimeUnit.SECONDS,
      new LinkedBlockingQueue<>(),
      new DefaultThreadFactory("tagma-tcp-table", true));

  /** Those who wait for the next reading to start. */
  private List<Asker> askers = new ArrayList<>();

  private boolean isPolling;
  private long nextMicros;

  private record Asker(Receipts connection, Predicate<TcpTable> isDone) {}

  TcpPoller(ScheduledExecutorService loop, IntFunction<TcpTable> read) {
    this.loop = loop;
    this.read = read;
  }

  /**
   * Shows one table of the gateway's port after another, until the asker returns true. Each is read
   * after this call, and shown on the gateway's thread.
   *
   * @param connection the one that is to {@link Receipts#learn} from the tables
   */
  void until(int port, Receipts connection, Predicate<TcpTable> isDone) {
    askers.add(new Asker(connection, isDone));
    schedule(port);
  }

  private void schedule(int port) {
    if (!isPolling && !askers.isEmpty()) {
      isPolling = true;
      loop.schedule(
          () -> poll(port), nextMicros - Clock.SYSTEM.elapsedMicros(), TimeUnit.MICROSECONDS);
    }
  }

  private void poll(int port) {
    List<Asker> due = askers;
    askers = new ArrayList<>();
    due.forEach(asker -> asker.connection().beforeReading());
    reader.execute(() -> {
      long start = Clock.SYSTEM.threadCpuMicros();
      TcpTable table = read.apply(port);
      long cost = Clock.SYSTEM.threadCpuMicros() - start;
      try {
        loop.execute(() -> show(port, table, cost, due));
      } catch (RejectedExecutionException stopped) {
        // The gateway has closed.
      }
    });
  }

  private void show(int port, TcpTable table, long costMicros, List<Asker> due) {
    nextMicros = Clock.SYSTEM.elapsedMicros() + Math.max(MIN_PAUSE_MICROS, 9 * costMicros);
    isPolling = false;
    for (Asker asker : due) {
      if (!asker.isDone().test(table)) {
        askers.add(asker);
      }
    }
    schedule(port);
  }
}
