package dev.tagma.internal.stage;

import dev.tagma.internal.client.Call;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The {@link CallTimer} of a real replica. A call stays on its caller's thread, and costs no switch
 * of threads and no reading of the clock. The watchdog's own thread looks at the running calls at
 * intervals, and abandons the thread of one that it has seen for too long.
 */
public final class CallWatchdog implements CallTimer, AutoCloseable {
  private static final long PERIOD_MILLIS = 25;

  /** What is left to each call once the replica is stopping. */
  private static final long CLOSING_MILLIS = 200;

  private record Running(Call<?> call, long startMillis, long limitMillis) {}

  /** A thread, and the call that it is in. Whoever takes the call out decides how it has ended. */
  static final class Watch {
    private final AtomicReference<@Nullable Running> running = new AtomicReference<>();
    private final ServiceThread thread;

    private final AbandonedThread ifAbandoned = AbandonedThread.ofCurrent();

    private Watch(ServiceThread thread) {
      this.thread = thread;
    }
  }

  private final String name;
  private final long stackBytes;
  private final IntConsumer onAbandonedCalls;
  private final Consumer<Throwable> onFailure;
  private final Queue<Watch> watches = new ConcurrentLinkedQueue<>();
  private final ScheduledExecutorService looker;
  private volatile long millis;
  private volatile long longestLimit = Long.MAX_VALUE;

  /**
   * Starts one, which tells at intervals how many abandoned calls of this JVM are still running.
   *
   * @param onFailure is told if no thread could take over from an abandoned one
   */
  @SuppressWarnings("FutureReturnValueIgnored") // It repeats until the executor is shut down.
  public CallWatchdog(
      String name, long stackBytes, IntConsumer onAbandonedCalls, Consumer<Throwable> onFailure) {
    this.onFailure = onFailure;
    this.name = name;
    this.stackBytes = stackBytes;
    this.onAbandonedCalls = onAbandonedCalls;
    looker = Executors.newSingleThreadScheduledExecutor(task -> {
      Thread thread = new Thread(task, name + "-watchdog");
      thread.setDaemon(true);
      return thread;
    });
    looker.scheduleWithFixedDelay(this::look, PERIOD_MILLIS, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
  }

  @Override
  public long millis() {
    return millis;
  }

  @Override
  public <T> T run(Call<T> call, long limitMillis) {
    ServiceThread thread = (ServiceThread) Thread.currentThread();
    Watch watch = thread.watch;
    if (watch == null) {
      watch = new Watch(thread);
      thread.watch = watch;
      watches.add(watch);
    }
    Running running = new Running(call, millis, limitMillis);
    watch.running.setRelease(running);
    try {
      return call.run();
    } finally {
      if (!watch.running.compareAndSet(running, null)) {
        thread.markAbandoned();
        watch.ifAbandoned.end();
      }
    }
  }

  @Override
  public void runWithLargerStack(int factor, Runnable task) {
    CompletableFuture<Runnable> rest = new CompletableFuture<>();
    ServiceThread thread = new ServiceThread(name + "-call", stackBytes * factor) {
      @Override
      public void run() {
        task.run();
        rest.complete(() -> {});
      }

      @Override
      void replace(Runnable first) {
        rest.complete(first);
      }
    };
    thread.setUncaughtExceptionHandler((unused, failure) -> {
      if (!thread.isAbandoned()) {
        rest.complete(() -> ThreadWorkers.rethrow(failure));
      }
    });
    thread.start();
    rest.join().run();
  }

  /** Gives up soon on any call that is running, so that the replica can stop. */
  public void hurry() {
    longestLimit = CLOSING_MILLIS;
  }

  @Override
  public void close() {
    looker.shutdownNow();
  }

  private void look() {
    long now = millis + PERIOD_MILLIS;
    millis = now;
    try {
      watches.removeIf(watch -> abandonIfLate(watch, now) || !watch.thread.isAlive());
      onAbandonedCalls.accept(AbandonedThread.stopAndCount());
    } catch (OutOfMemoryError whileACallHoldsTheHeap) {
      // The next look must still happen.
    }
  }

  private boolean abandonIfLate(Watch watch, long now) {
    Running running = watch.running.get();
    if (running == null
        || now - running.startMillis() <= Math.min(running.limitMillis(), longestLimit)
        || !watch.running.compareAndSet(running, null)) {
      return false;
    }
    try {
      watch.thread.markAbandoned();
      running.call().cancel();
      watch.thread.replace(running.call()::onTimeout);
    } catch (OutOfMemoryError noSuccessor) {
      onFailure.accept(noSuccessor);
    }
    watch.ifAbandoned.abandon();
    return true;
  }
}
