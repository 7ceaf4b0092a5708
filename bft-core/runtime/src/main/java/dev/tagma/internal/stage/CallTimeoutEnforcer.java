package dev.tagma.internal.stage;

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
 * The {@link CallTimer} of a real replica. A call runs on its caller's thread, so it costs no
 * thread switch and no reading of the system clock. A background thread checks the running calls at
 * intervals, and abandons the thread of any call that has passed its limit.
 */
public final class CallTimeoutEnforcer implements CallTimer, AutoCloseable {
  private static final long PERIOD_MILLIS = 25;

  /** The time limit of every call once the replica is stopping. */
  private static final long SHUTDOWN_LIMIT_MILLIS = 200;

  private record RunningCall(Call<?> call, long startMillis, long limitMillis) {}

  /**
   * A thread, and the call that it is running. The thread and the background check race to clear
   * {@code running}, and the winner decides whether the call has returned or timed out.
   */
  static final class MonitoredThread {
    private final AtomicReference<@Nullable RunningCall> running = new AtomicReference<>();
    private final ServiceThread thread;

    private final AbandonedThread ifAbandoned = AbandonedThread.ofCurrent();

    private MonitoredThread(ServiceThread thread) {
      this.thread = thread;
    }
  }

  private final String name;
  private final long stackBytes;
  private final IntConsumer onAbandonedCalls;
  private final Consumer<Throwable> onFailure;
  private final Queue<MonitoredThread> monitoredThreads = new ConcurrentLinkedQueue<>();
  private final ScheduledExecutorService scheduler;
  /**
   * The coarse clock. Each check advances it by one period, so it stands still while the process is
   * paused.
   */
  private volatile long millis;

  private volatile long maxLimitMillis = Long.MAX_VALUE;

  /**
   * Starts the background thread.
   *
   * @param stackBytes the usual stack size, which {@link #runWithLargerStack} multiplies
   * @param onAbandonedCalls is told at each check how many abandoned calls are still running in
   *     this JVM
   * @param onFailure is told if no thread could take over from an abandoned thread
   */
  @SuppressWarnings("FutureReturnValueIgnored") // The check repeats until shutdown.
  public CallTimeoutEnforcer(
      String name, long stackBytes, IntConsumer onAbandonedCalls, Consumer<Throwable> onFailure) {
    this.onFailure = onFailure;
    this.name = name;
    this.stackBytes = stackBytes;
    this.onAbandonedCalls = onAbandonedCalls;
    scheduler = Executors.newSingleThreadScheduledExecutor(task -> {
      Thread thread = new Thread(task, name + "-watchdog");
      thread.setDaemon(true);
      return thread;
    });
    scheduler.scheduleWithFixedDelay(
        this::checkCalls, PERIOD_MILLIS, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
  }

  @Override
  public long millis() {
    return millis;
  }

  @Override
  public <T> T run(Call<T> call, long limitMillis) {
    ServiceThread thread = (ServiceThread) Thread.currentThread();
    thread.beforeLongWork();
    MonitoredThread monitored = thread.monitored;
    if (monitored == null) {
      monitored = new MonitoredThread(thread);
      thread.monitored = monitored;
      monitoredThreads.add(monitored);
    }
    RunningCall running = new RunningCall(call, millis, limitMillis);
    monitored.running.setRelease(running);
    try {
      return call.run();
    } finally {
      if (!monitored.running.compareAndSet(running, null)) {
        thread.markAbandoned();
        monitored.ifAbandoned.unwind();
      }
    }
  }

  @Override
  public void runWithLargerStack(int factor, Runnable task) {
    CompletableFuture<Runnable> continuation = new CompletableFuture<>();
    ServiceThread thread = new ServiceThread(name + "-call", stackBytes * factor) {
      @Override
      public void run() {
        task.run();
        continuation.complete(() -> {});
      }

      @Override
      void replace(Runnable first) {
        continuation.complete(first);
      }
    };
    thread.setUncaughtExceptionHandler((unused, failure) -> {
      if (!thread.isAbandoned()) {
        continuation.complete(() -> ThreadWorkers.rethrow(failure));
      }
    });
    thread.start();
    ServiceThread.beforeWaitingForService();
    continuation.join().run();
  }

  /**
   * Cuts the time limit of all calls to {@code SHUTDOWN_LIMIT_MILLIS}, so that a call which hangs
   * cannot keep the replica from stopping.
   */
  public void shortenLimitsForShutdown() {
    maxLimitMillis = SHUTDOWN_LIMIT_MILLIS;
  }

  @Override
  public void close() {
    scheduler.shutdownNow();
  }

  private void checkCalls() {
    long now = millis + PERIOD_MILLIS;
    millis = now;
    try {
      monitoredThreads.removeIf(
          monitored -> abandonIfLate(monitored, now) || !monitored.thread.isAlive());
      onAbandonedCalls.accept(AbandonedThread.stopAndCount());
    } catch (OutOfMemoryError whileACallHoldsTheHeap) {
      // An error that escaped would cancel all later checks, which must still end the call that
      // holds the heap.
    }
  }

  private boolean abandonIfLate(MonitoredThread monitored, long now) {
    RunningCall running = monitored.running.get();
    if (running == null
        || now - running.startMillis() <= Math.min(running.limitMillis(), maxLimitMillis)
        || !monitored.running.compareAndSet(running, null)) {
      return false;
    }
    try {
      monitored.thread.markAbandoned();
      running.call().cancel();
      monitored.thread.replace(running.call()::onTimeout);
    } catch (OutOfMemoryError noSuccessor) {
      onFailure.accept(noSuccessor);
    }
    monitored.ifAbandoned.abandon();
    return true;
  }
}
