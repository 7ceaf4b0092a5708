package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;

/**
 * A background load of Redis clients that increment and read the key {@code n} through a gateway.
 * It records their calls for a linearizability check, and no call may fail.
 */
final class RedisIncrementLoad implements AutoCloseable {
  private static final int CLIENTS = 4;
  private static final int CALLS_PER_STEP = 200;

  private final LinearizabilityChecker checker = new LinearizabilityChecker();
  private final ExecutorService threads = Executors.newFixedThreadPool(CLIENTS);
  private final List<Future<?>> clients = new ArrayList<>();
  private final AtomicLong answered = new AtomicLong();
  private volatile boolean running = true;

  RedisIncrementLoad(GatewayProcess gateway) {
    for (int id = 0; id < CLIENTS; id++) {
      Random random = new Random(id);
      clients.add(threads.submit(() -> {
        try (RespClient redis = gateway.connect()) {
          while (running) {
            call(redis, random.nextBoolean());
          }
        }
        return null;
      }));
    }
  }

  /** Waits until {@link #CALLS_PER_STEP} more calls have completed, or a client has failed. */
  void awaitProgress() throws InterruptedException {
    long goal = answered.get() + CALLS_PER_STEP;
    Shell.await(() -> answered.get() >= goal || clients.stream().anyMatch(Future::isDone));
  }

  /**
   * Stops the clients, and returns the checker that holds their calls. It throws if a client has
   * failed.
   */
  LinearizabilityChecker finish() throws InterruptedException, ExecutionException {
    running = false;
    for (Future<?> client : clients) {
      client.get();
    }
    return checker;
  }

  @Override
  public void close() {
    running = false;
    threads.shutdownNow();
  }

  private void call(RespClient redis, boolean isIncrement) throws IOException {
    long start = System.nanoTime();
    String reply = redis.call(isIncrement ? "INCR" : "GET", "n");
    assertThat(reply).doesNotStartWith("-");
    long value = reply.equals("nil") ? 0 : Long.parseLong(reply.substring(1));
    checker.add(new LinearizabilityChecker.Call(
        isIncrement, start, System.nanoTime(), OptionalLong.of(value)));
    answered.incrementAndGet();
  }
}
