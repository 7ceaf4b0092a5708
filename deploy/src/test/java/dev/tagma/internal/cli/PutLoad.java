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

/** Keeps a window of puts of random values outstanding. */
final class PutLoad implements AutoCloseable {
  final AtomicLong done = new AtomicLong();
  final AtomicLong longestGap = new AtomicLong();
  final CompletableFuture<Boolean> failure = new CompletableFuture<>();
  private final AtomicLong lastDone = new AtomicLong(System.nanoTime());
  private final Thread thread;
  private volatile boolean running = true;

  @SuppressWarnings("FutureReturnValueIgnored") // The callback sees every outcome.
  PutLoad(KvClient kv, int window, int valueBytes, LongUnaryOperator keys) {
    Semaphore room = new Semaphore(window);
    thread = new Thread(() -> {
      SplittableRandom random = new SplittableRandom();
      byte[] value = new byte[valueBytes];
      for (long number = 0; running; number++) {
        room.acquireUninterruptibly();
        random.nextBytes(value);
        kv.put(Bytes.utf8("key " + keys.applyAsLong(number)), Bytes.of(value))
            .whenComplete((unused, error) -> {
              if (error != null) {
                failure.completeExceptionally(error);
              }
              long now = System.nanoTime();
              longestGap.accumulateAndGet(now - lastDone.getAndSet(now), Math::max);
              done.incrementAndGet();
              room.release();
            });
      }
      room.acquireUninterruptibly(window);
    });
    thread.start();
  }

  void runFor(int seconds) throws InterruptedException {
    TimeUnit.SECONDS.sleep(seconds);
    long before = done.get();
    Shell.await(() -> done.get() > before);
  }

  @Override
  public void close() throws InterruptedException {
    running = false;
    thread.join();
    assertThat(failure.getNow(false)).isFalse();
  }
}
