package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.kv.KvClient;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongUnaryOperator;

/**
 * A background load that keeps a fixed number of puts of random values outstanding, until it is
 * closed. The test gives a function from each put's sequence number to the number of its key.
 * Closing the load fails the test if any put has failed.
 */
final class PutLoad implements AutoCloseable {
  /** How many puts have completed, including any that failed. */
  final AtomicLong completedPuts = new AtomicLong();
  /** The longest time between two consecutive completions. A test may reset it to 0. */
  final AtomicLong longestPauseNanos = new AtomicLong();
  /** Completes exceptionally when the first put fails, and never completes normally. */
  final CompletableFuture<Boolean> failure = new CompletableFuture<>();

  private final AtomicLong lastCompletionNanos = new AtomicLong(System.nanoTime());
  private final Thread thread;
  private volatile boolean running = true;

  @SuppressWarnings("FutureReturnValueIgnored") // The callback handles every outcome.
  PutLoad(KvClient kv, int outstandingPuts, int valueBytes, LongUnaryOperator keyOfPut) {
    Semaphore inFlightPermits = new Semaphore(outstandingPuts);
    thread = new Thread(() -> {
      SplittableRandom random = new SplittableRandom();
      byte[] value = new byte[valueBytes];
      for (long number = 0; running; number++) {
        inFlightPermits.acquireUninterruptibly();
        random.nextBytes(value);
        kv.put(Bytes.utf8("key " + keyOfPut.applyAsLong(number)), Bytes.of(value))
            .whenComplete((unused, error) -> {
              if (error != null) {
                failure.completeExceptionally(error);
              }
              long now = System.nanoTime();
              longestPauseNanos.accumulateAndGet(
                  now - lastCompletionNanos.getAndSet(now), Math::max);
              completedPuts.incrementAndGet();
              inFlightPermits.release();
            });
      }
      inFlightPermits.acquireUninterruptibly(outstandingPuts);
    });
    thread.start();
  }

  /** Lets the load run for some seconds, and then waits until one more put completes. */
  void runFor(int seconds) throws InterruptedException {
    TimeUnit.SECONDS.sleep(seconds);
    long before = completedPuts.get();
    Shell.await(() -> completedPuts.get() > before);
  }

  @Override
  public void close() throws InterruptedException {
    running = false;
    thread.join();
    assertThat(failure.getNow(false)).isFalse();
  }
}
