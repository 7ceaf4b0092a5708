package dev.tagma.internal.bench;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongPredicate;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;

/**
 * The calls of one run, and their latencies. A run waits for all of its calls and counts all of
 * them, so a stall at the end of the run shows in the results like any other stall.
 *
 * <p>This class uses nothing else of Tagma, so that it can also measure the clients of other
 * systems and of earlier releases.
 */
public final class CallRun {
  /** A client of the system that is measured. */
  public interface Client {
    /** Makes one call. The returned future fails if the reply is not the expected one. */
    CompletableFuture<?> call();
  }

  private final long start = System.nanoTime();

  /** Completes when the last call has completed, and fails as soon as any call fails. */
  private final CompletableFuture<Boolean> ended = new CompletableFuture<>();

  /**
   * Given the nanoseconds since the start, says whether a completed call is followed by another.
   */
  private final LongPredicate repeats;

  private final Recorder latencies = new Recorder(TimeUnit.HOURS.toMicros(1), 3);

  /**
   * The number of outstanding calls, plus 1 until {@link #finish} is called. The extra 1 keeps the
   * run from ending while calls are still being started.
   */
  private final AtomicLong outstanding = new AtomicLong(1);

  CallRun(LongPredicate repeats) {
    this.repeats = repeats;
  }

  /**
   * Runs a closed loop: each client keeps {@code window} calls outstanding for the given duration,
   * and makes a new call whenever one completes.
   *
   * @throws ExecutionException as soon as any call has failed
   */
  public static CallStats closedLoop(List<Client> clients, int window, Duration duration)
      throws InterruptedException, ExecutionException {
    long nanos = duration.toNanos();
    return new CallRun(elapsed -> elapsed < nanos).fillWindows(clients, window);
  }

  /**
   * Runs a closed loop that ends after {@code calls} calls, or after one window of each client if
   * that is more.
   */
  public static CallStats closedLoop(List<Client> clients, int window, long calls)
      throws InterruptedException, ExecutionException {
    AtomicLong remaining = new AtomicLong(calls - (long) clients.size() * window);
    return new CallRun(elapsed -> remaining.decrementAndGet() >= 0).fillWindows(clients, window);
  }

  private CallStats fillWindows(List<Client> clients, int window)
      throws InterruptedException, ExecutionException {
    for (Client client : clients) {
      for (int i = 0; i < window && !hasFailed(); i++) {
        startCall(client, System.nanoTime());
      }
    }
    return finish();
  }

  boolean hasFailed() {
    return ended.isCompletedExceptionally();
  }

  /** Makes a call whose latency counts from {@code due}, a value of {@link System#nanoTime}. */
  void startCall(Client client, long due) {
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
  private void call(Client client, long due) {
    CompletableFuture<?> reply;
    try {
      reply = client.call();
    } catch (RuntimeException | Error e) {
      // Inside a callback the future would swallow this, and the run would never end.
      ended.completeExceptionally(e);
      return;
    }
    reply.whenComplete((unused, error) -> {
      long now = System.nanoTime();
      if (error != null) {
        ended.completeExceptionally(error);
        return;
      }
      latencies.recordValue((now - due) / 1000);
      if (repeats.test(now - start) && !hasFailed()) {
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
