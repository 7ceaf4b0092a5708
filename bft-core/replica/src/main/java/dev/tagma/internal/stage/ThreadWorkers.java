package dev.tagma.internal.stage;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Workers on threads, which are made when they are needed and end when they are idle. */
public final class ThreadWorkers implements Workers, AutoCloseable {
  public static final int MAX = 1_024;

  /** Planning a command and handing it over take some microseconds. */
  private static final long WORTHWHILE_NANOS = 100_000;

  /** A thread that was merely descheduled must not make quick commands look slow. */
  private static final long LONGEST_SAMPLE_NANOS = 16 * WORTHWHILE_NANOS;

  private static final int SAMPLES_IN_MEAN = 64;

  /** Of quick commands one in this many is timed, since two readings of the clock would show. */
  private static final int SAMPLE_ONE_IN = 13;

  private static final int IDLE_SECONDS = 60;

  private final int count;
  private final ThreadPoolExecutor pool;
  private final AtomicLong meanNanos = new AtomicLong(WORTHWHILE_NANOS);
  private long commands;

  public ThreadWorkers(String name, int count) {
    this(name, count, ServiceThread.LEAST_STACK_BYTES);
  }

  /** Makes workers whose threads have stacks of a size. */
  public ThreadWorkers(String name, int count, long stackBytes) {
    this.count = count;
    // The queue holds no more than the jobs of one call.
    pool = new ThreadPoolExecutor(
        count,
        count,
        IDLE_SECONDS,
        TimeUnit.SECONDS,
        new LinkedBlockingQueue<>(),
        task -> new Worker(task, name, stackBytes));
    pool.allowCoreThreadTimeOut(true);
  }

  @Override
  public int count() {
    return count;
  }

  @Override
  public boolean areWorthwhile() {
    return count > 1 && meanNanos.get() >= WORTHWHILE_NANOS;
  }

  @Override
  public <T> T runHere(Supplier<T> command) {
    return ++commands % SAMPLE_ONE_IN == 0 || meanNanos.get() > WORTHWHILE_NANOS / 8
        ? timed(command)
        : command.get();
  }

  @Override
  public void runAll(List<Job> ready) {
    Run run = new Run();
    run.perform(() -> ready);
    run.ended.join();
    rethrow(run.failure.get());
  }

  /** Throws on this thread what another has thrown, if anything. */
  static void rethrow(@Nullable Throwable failure) {
    if (failure instanceof Error error) {
      throw error;
    }
    if (failure instanceof RuntimeException exception) {
      throw exception;
    }
  }

  /** Ends the threads. No call may be running. */
  @Override
  public void close() {
    pool.shutdown();
  }

  private <T> T timed(Supplier<T> command) {
    long start = System.nanoTime();
    T result = command.get();
    long sample = Math.min(System.nanoTime() - start, LONGEST_SAMPLE_NANOS);
    meanNanos.updateAndGet(mean -> mean + (sample - mean) / SAMPLES_IN_MEAN);
    return result;
  }

  /** An abandoned thread keeps its place in the pool, so the pool grows for as long as it runs. */
  private synchronized void resize(int change) {
    int size = pool.getCorePoolSize() + change;
    pool.setMaximumPoolSize(Math.max(size, pool.getCorePoolSize()));
    pool.setCorePoolSize(size);
  }

  private final class Worker extends ServiceThread {
    private final Runnable loop;
    private volatile @Nullable Run current;

    Worker(Runnable loop, String name, long stackBytes) {
      super(name, stackBytes);
      this.loop = loop;
      setUncaughtExceptionHandler((unused, abandoned) -> {});
    }

    @Override
    public void run() {
      loop.run();
    }

    @Override
    void replace(Runnable first) {
      first.run();
      resize(1);
      requireNonNull(current).onJobEnded();
    }
  }

  /** One call's jobs. The caller's handing over of the first ones counts as a job too. */
  private final class Run {
    final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
    private final AtomicInteger unfinished = new AtomicInteger(1);

    void perform(Job job) {
      try {
        job.run().forEach(this::start);
      } catch (RuntimeException | Error e) {
        if (Thread.currentThread() instanceof Worker worker && worker.isAbandoned()) {
          resize(-1);
          // This ends the thread.
          throw e;
        }
        failure.compareAndSet(null, e);
      }
      onJobEnded();
    }

    void onJobEnded() {
      if (unfinished.decrementAndGet() == 0) {
        ended.complete(true);
      }
    }

    private void start(Job job) {
      unfinished.incrementAndGet();
      try {
        pool.execute(() -> {
          ((Worker) Thread.currentThread()).current = this;
          perform(() -> timed(job::run));
        });
      } catch (RuntimeException | Error noThread) {
        unfinished.decrementAndGet();
        throw noThread;
      }
    }
  }
}
