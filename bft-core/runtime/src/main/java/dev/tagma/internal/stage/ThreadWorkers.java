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

/**
 * The {@link Workers} of a real replica: a pool of threads, which start when they are needed and
 * end when they have been idle for a while.
 */
public final class ThreadWorkers implements Workers, AutoCloseable {
  public static final int MAX_WORKERS = 1_024;

  /**
   * The mean duration of commands from which running them in parallel pays. Planning a command and
   * passing it to a worker take some microseconds.
   */
  private static final long WORTHWHILE_NANOS = 100_000;

  /**
   * The cap on one measured duration, so that a thread which was merely descheduled does not make
   * quick commands look slow.
   */
  private static final long LONGEST_SAMPLE_NANOS = 16 * WORTHWHILE_NANOS;

  private static final int SAMPLES_IN_MEAN = 64;

  /**
   * While commands are quick, only one in this many is timed, since reading the clock twice would
   * add noticeably to each.
   */
  private static final int SAMPLE_ONE_IN = 13;

  private static final int IDLE_SECONDS = 60;

  private final int count;
  private final ThreadPoolExecutor pool;
  /** The exponential moving average of the commands' durations. */
  private final AtomicLong meanNanos = new AtomicLong(WORTHWHILE_NANOS);

  private long commands;

  public ThreadWorkers(String name, int count) {
    this(name, count, ServiceThread.MIN_STACK_BYTES);
  }

  /** Creates {@code count} workers whose threads have stacks of {@code stackBytes}. */
  public ThreadWorkers(String name, int count, long stackBytes) {
    this.count = count;
    // The queue needs no bound, since it holds only the jobs of one call of runAll.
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
    JobGroup group = new JobGroup();
    group.perform(() -> ready);
    ServiceThread.beforeWaitingForService();
    group.ended.join();
    rethrow(group.failure.get());
  }

  /**
   * Throws on this thread what another thread has thrown. It does nothing if {@code failure} is
   * null.
   */
  static void rethrow(@Nullable Throwable failure) {
    if (failure instanceof Error error) {
      throw error;
    }
    if (failure instanceof RuntimeException exception) {
      throw exception;
    }
  }

  /** Ends the threads. No call of {@link #runAll} may be in progress. */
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

  /**
   * Changes the size of the pool. An abandoned thread still counts as one of the pool's threads, so
   * the pool is larger by one for as long as that thread runs.
   */
  private synchronized void resize(int change) {
    int size = pool.getCorePoolSize() + change;
    pool.setMaximumPoolSize(Math.max(size, pool.getCorePoolSize()));
    pool.setCorePoolSize(size);
  }

  /** A thread of the pool. */
  private final class Worker extends ServiceThread {
    private final Runnable loop;
    /**
     * The group of the job that this thread is running, which must learn that the job has ended if
     * this thread is abandoned.
     */
    private volatile @Nullable JobGroup current;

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

  /**
   * The jobs of one call of {@link #runAll}. The caller's submitting of the first jobs counts as a
   * job too, so that the group cannot end before all of them are submitted.
   */
  private final class JobGroup {
    final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
    private final AtomicInteger unfinished = new AtomicInteger(1);

    void perform(Job job) {
      try {
        job.run().forEach(this::start);
      } catch (RuntimeException | Error e) {
        if (Thread.currentThread() instanceof Worker worker && worker.isAbandoned()) {
          resize(-1);
          // Rethrowing ends the abandoned thread. Its job was counted as ended when the thread was
          // replaced.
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
