package dev.tagma.internal.usig;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.channels.Channel;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * A time limit for I/O on a blocking channel. When the time is up, the channel is closed, which
 * ends the blocked call.
 */
public final class ChannelTimeout {
  private static final ScheduledThreadPoolExecutor TIMER = timer();

  /** Blocking I/O on the channel, such as sending a request and reading its answer. */
  public interface Exchange<T> {
    T run() throws IOException;
  }

  private ChannelTimeout() {}

  /**
   * Runs an exchange and returns its result. If the exchange takes longer than the given time,
   * closes the channel and throws {@link InterruptedIOException}.
   */
  public static <T> T within(int seconds, Channel channel, Exchange<T> exchange)
      throws IOException {
    AtomicBoolean timedOut = new AtomicBoolean();
    Future<Boolean> timeout = TIMER.schedule(
        () -> {
          timedOut.set(true);
          channel.close();
          return true;
        },
        seconds,
        TimeUnit.SECONDS);
    try {
      return exchange.run();
    } catch (ClosedChannelException e) {
      throw timedOut.get()
          ? new InterruptedIOException("it gave no answer in " + seconds + " s")
          : e;
    } finally {
      timeout.cancel(false);
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The task does nothing.
  private static ScheduledThreadPoolExecutor timer() {
    ScheduledThreadPoolExecutor timer = new ScheduledThreadPoolExecutor(1, task -> {
      Thread thread = new Thread(task, "tagma-watchdog");
      thread.setDaemon(true);
      return thread;
    });
    timer.setRemoveOnCancelPolicy(true);
    // This empty task is always due before any new timeout. So scheduling a timeout never changes
    // the head of the queue, which saves waking the timer's thread for every exchange.
    timer.scheduleWithFixedDelay(() -> {}, 1, 1, TimeUnit.SECONDS);
    return timer;
  }
}
