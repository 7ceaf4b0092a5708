package dev.tagma.internal.bench;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.util.Halt;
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
 * Clients that put a workload on a cluster. Each run waits for all its calls, and counts all of
 * them, so a stall at its end shows like any other.
 */
public final class Load implements AutoCloseable {
  /** An open loop gives up once it is this far behind its schedule. */
  private static final Duration MOST_BEHIND = Duration.ofSeconds(10);

  /** What came of a run. */
  public record Interval(
      long operations, double opsPerSecond, long p50Micros, long p99Micros, long maxMicros) {}

  private final Workload workload;
  private final List<TagmaClient> clients = new ArrayList<>();

  /** Opens a client for each folder. */
  public Load(Workload workload, List<Path> folders) {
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
   * Has each client keep a window of calls outstanding, and make one as one completes.
   *
   * @throws ExecutionException as soon as any call has failed
   */
  public Interval closedLoop(int window, Duration duration)
      throws InterruptedException, ExecutionException {
    Run run = new Run(duration.toNanos());
    for (TagmaClient client : clients) {
      for (int i = 0; i < window; i++) {
        run.begin(client, System.nanoTime());
      }
    }
    return run.finish();
  }

  /**
   * Has the clients take turns at making calls on a fixed schedule, however many are outstanding. A
   * call's latency counts from when it was due, also if it was made later.
   *
   * @throws ExecutionException as soon as any call has failed
   */
  public Interval openLoop(double perSecond, Duration duration)
      throws InterruptedException, ExecutionException {
    Run run = new Run(0);
    long calls = Math.max(1, Math.round(perSecond * duration.toNanos() / 1e9));
    for (long call = 0; call < calls && !run.ended.isDone(); call++) {
      long due = run.start + (long) (call * 1e9 / perSecond);
      long early = due - System.nanoTime();
      for (; early > 0; early = due - System.nanoTime()) {
        LockSupport.parkNanos(early);
      }
      if (-early > MOST_BEHIND.toNanos()) {
        throw new Halt(
            "the cluster cannot keep up with " + Math.round(perSecond) + " operations a second");
      }
      run.begin(clients.get((int) (call % clients.size())), due);
    }
    return run.finish();
  }

  @Override
  public void close() {
    clients.forEach(TagmaClient::close);
  }

  private final class Run {
    final long start = System.nanoTime();
    final CompletableFuture<Boolean> ended = new CompletableFuture<>();

    private final long repeatNanos;
    private final Recorder latencies = new Recorder(TimeUnit.HOURS.toMicros(1), 3);

    /** The calls that are outstanding, and one more until the last has been begun. */
    private final AtomicLong open = new AtomicLong(1);

    /** Makes one in which, for so long, each call is followed by another. */
    Run(long repeatNanos) {
      this.repeatNanos = repeatNanos;
    }

    void begin(TagmaClient client, long due) {
      open.incrementAndGet();
      call(client, due);
    }

    Interval finish() throws InterruptedException, ExecutionException {
      leave();
      ended.get();
      double seconds = (System.nanoTime() - start) / 1e9;
      Histogram all = latencies.getIntervalHistogram();
      return new Interval(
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
          leave();
        }
      });
    }

    private void leave() {
      if (open.decrementAndGet() == 0) {
        ended.complete(true);
      }
    }
  }
}
