package dev.tagma.internal.bench;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.error.FatalException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;

/**
 * A group of clients that run a workload against a cluster and measure its calls. A run waits for
 * all of its calls and counts all of them, so a stall at the end of the run shows in the results
 * like any other stall.
 */
public final class LoadGenerator implements AutoCloseable {
  /** An open-loop run fails once it starts a call more than this long after the call was due. */
  private static final Duration MAX_SCHEDULE_LAG = Duration.ofSeconds(10);

  /** The number, throughput and latencies of the calls of one run. */
  public record CallStats(
      long operations, double opsPerSecond, long p50Micros, long p99Micros, long maxMicros) {}

  private final Workload workload;
  private final List<TagmaClient> clients = new ArrayList<>();

  /** Connects one client for each client folder, and has the workload write its initial state. */
  public LoadGenerator(Workload workload, List<Path> folders) {
    this.workload = workload;
    try {
      folders.forEach(folder -> clients.add(TagmaClient.connect(folder)));
      workload.prepare(clients.get(0));
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  /**
   * Runs a closed loop: each client keeps {@code window} calls outstanding for the given duration,
   * and makes a new call whenever one completes.
   *
   * @throws ExecutionException as soon as any call has failed
   */
  public CallStats closedLoop(int window, Duration duration)
      throws InterruptedException, ExecutionException {
    Run run = new Run(duration.toNanos());
    for (TagmaClient client : clients) {
      for (int i = 0; i < window; i++) {
        run.startCall(client, System.nanoTime());
      }
    }
    return run.finish();
  }

  /**
   * Runs an open loop: the clients make calls in round-robin order at a fixed total rate, without
   * waiting for results. A client blocks at its limit of outstanding calls, so a call's latency
   * counts from when the call was due.
   *
   * @throws ExecutionException as soon as any call has failed
   */
  public CallStats openLoop(double perSecond, Duration duration)
      throws InterruptedException, ExecutionException {
    Run run = new Run(0);
    long calls = Math.max(1, Math.round(perSecond * duration.toNanos() / 1e9));
    for (long call = 0; call < calls && !run.ended.isDone(); call++) {
      long due = run.start + (long) (call * 1e9 / perSecond);
      long nanosUntilDue = due - System.nanoTime();
      for (; nanosUntilDue > 0; nanosUntilDue = due - System.nanoTime()) {
        LockSupport.parkNanos(nanosUntilDue);
      }
      if (-nanosUntilDue > MAX_SCHEDULE_LAG.toNanos()) {
        throw new FatalException(
            "the cluster cannot keep up with " + Math.round(perSecond) + " operations a second");
      }
      run.startCall(clients.get((int) (call % clients.size())), due);
    }
    return run.finish();
  }

  @Override
  public void close() {
    clients.forEach(TagmaClient::close);
  }

  /** The calls of one run, and their latencies. */
  private final class Run {
    final long start = System.nanoTime();
    /** Completes when the last call has completed, and fails as soon as any call fails. */
    final CompletableFuture<Boolean> ended = new CompletableFuture<>();

    private final long repeatNanos;
    private final Recorder latencies = new Recorder(TimeUnit.HOURS.toMicros(1), 3);

    /**
     * The number of outstanding calls, plus 1 until {@link #finish} is called. The extra 1 keeps
     * the run from ending while calls are still being started.
     */
    private final AtomicLong outstanding = new AtomicLong(1);

    /**
     * Starts a run. During its first {@code repeatNanos} nanoseconds, each call that completes is
     * followed by a new call. An open loop passes 0.
     */
    Run(long repeatNanos) {
      this.repeatNanos = repeatNanos;
    }

    void startCall(TagmaClient client, long due) {
      outstanding.incrementAndGet();
      call(client, due);
    }

    /** Waits for all outstanding calls, and returns the statistics of the run. */
    CallStats finish() throws InterruptedException, ExecutionException {
      decrementOutstanding();
      ended.get();
      double seconds = (System.nanoTime() - start) / 1e9;
      Histogram all = latencies.getIntervalHistogram();
      return new CallStats(
          all.getTotalCount(),
          all.getTotalCount() / seconds,
          all.getValueAtPercentile(50),
          all.getValueAtPercentile(99),
          all.getMaxValue());
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The callback sees every outcome.
    private void call(TagmaClient client, long due) {
      workload.call(client).whenComplete((reply, error) -> {
        long now = System.nanoTime();
        if (error != null) {
          ended.completeExceptionally(error);
          return;
        }
        latencies.recordValue((now - due) / 1000);
        if (now - start < repeatNanos && !ended.isDone()) {
          call(client, now);
        } else {
          decrementOutstanding();
        }
      });
    }

    private void decrementOutstanding() {
      if (outstanding.decrementAndGet() == 0) {
        ended.complete(true);
      }
    }
  }
}
