package dev.tagma.internal.nfs;

import dev.tagma.internal.time.Clock;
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
 * Reads the {@link TcpTable} repeatedly, and shares each reading among all who wait for one. It
 * reads on its own thread, because a host may have very many sockets. After each reading it pauses
 * for nine times the CPU time used, and at least 10 ms, so it takes at most a tenth of a core.
 */
@SuppressWarnings("FutureReturnValueIgnored") // The futures fail only after shutdown.
final class TcpTablePoller {
  private static final long MIN_PAUSE_MICROS = 10_000;

  private final ScheduledExecutorService loop;
  private final IntFunction<TcpTable> read;

  /**
   * Runs the readings. Its thread ends after ten idle seconds, so the executor needs no shutdown.
   */
  private final Executor reader = new ThreadPoolExecutor(
      0,
      1,
      10,
      TimeUnit.SECONDS,
      new LinkedBlockingQueue<>(),
      new DefaultThreadFactory("tagma-tcp-table", true));

  /**
   * The subscribers that the next reading of the table will serve. A reading that is already under
   * way has its own list.
   */
  private List<Subscriber> subscribers = new ArrayList<>();

  private boolean isPolling;
  /** The earliest time at which the next reading may start. */
  private long nextReadMicros;

  /** A caller of {@link #pollUntil} that needs a further reading of the table. */
  private record Subscriber(ReplyTracker connection, Predicate<TcpTable> isDone) {}

  TcpTablePoller(ScheduledExecutorService loop, IntFunction<TcpTable> read) {
    this.loop = loop;
    this.read = read;
  }

  /**
   * Reads the TCP table for the gateway's port again and again, and passes each reading to
   * {@code isDone} until that returns true. Every such reading starts after this call, and
   * {@code isDone} runs on the gateway's thread.
   *
   * @param connection the connection whose {@link ReplyTracker#updateReceivedBytes} will use the
   *     readings. It is told before each reading starts
   */
  void pollUntil(int port, ReplyTracker connection, Predicate<TcpTable> isDone) {
    subscribers.add(new Subscriber(connection, isDone));
    schedule(port);
  }

  private void schedule(int port) {
    if (!isPolling && !subscribers.isEmpty()) {
      isPolling = true;
      loop.schedule(
          () -> poll(port), nextReadMicros - Clock.SYSTEM.elapsedMicros(), TimeUnit.MICROSECONDS);
    }
  }

  private void poll(int port) {
    List<Subscriber> due = subscribers;
    subscribers = new ArrayList<>();
    due.forEach(subscriber -> subscriber.connection().beforeTableRead());
    reader.execute(() -> {
      long start = Clock.SYSTEM.threadCpuMicros();
      TcpTable table = read.apply(port);
      long cost = Clock.SYSTEM.threadCpuMicros() - start;
      try {
        loop.execute(() -> deliver(port, table, cost, due));
      } catch (RejectedExecutionException stopped) {
        // The gateway has shut down, so nobody needs this reading.
      }
    });
  }

  private void deliver(int port, TcpTable table, long costMicros, List<Subscriber> due) {
    nextReadMicros = Clock.SYSTEM.elapsedMicros() + Math.max(MIN_PAUSE_MICROS, 9 * costMicros);
    isPolling = false;
    for (Subscriber subscriber : due) {
      if (!subscriber.isDone().test(table)) {
        subscribers.add(subscriber);
      }
    }
    schedule(port);
  }
}
