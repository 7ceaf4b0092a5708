package dev.tagma.internal.usig;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.channels.Channel;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/** Limits the time of an exchange on a blocking channel, by closing the channel. */
public final class Watchdog {
  private static final ScheduledThreadPoolExecutor TIMER = timer();

  /** An exchange. */
  public interface Exchange<T> {
    T run() throws IOException;
  }

  private Watchdog() {}

  public static <T> T within(int seconds, Channel channel, Exchange<T> exchange)
      throws IOException {
    AtomicBoolean late = new AtomicBoolean();
    Future<Boolean> alarm = TIMER.schedule(
        () -> {
          late.set(true);
          channel.close();
          return true;
        },
        seconds,
        TimeUnit.SECONDS);
    try {
      return exchange.run();
    } catch (ClosedChannelException e) {
      throw late.get() ? new InterruptedIOException("it gave no answer in " + seconds + " s") : e;
    } finally {
      alarm.cancel(false);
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
    // With an earlier task always at the head of the queue, an alarm never wakes the thread.
    timer.scheduleWithFixedDelay(() -> {}, 1, 1, TimeUnit.SECONDS);
    return timer;
  }
}
