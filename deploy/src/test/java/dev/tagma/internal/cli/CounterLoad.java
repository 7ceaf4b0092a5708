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

/** Redis clients that increment and read one counter through a gateway, and keep their history. */
final class CounterLoad implements AutoCloseable {
  private static final int CLIENTS = 4;
  private static final int CALLS_PER_STEP = 200;

  private final CounterHistory history = new CounterHistory();
  private final ExecutorService threads = Executors.newFixedThreadPool(CLIENTS);
  private final List<Future<?>> clients = new ArrayList<>();
  private final AtomicLong answered = new AtomicLong();
  private volatile boolean running = true;

  CounterLoad(GatewayProcess gateway) {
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

  /** Returns once many more calls have had their result. */
  void awaitProgress() throws InterruptedException {
    long goal = answered.get() + CALLS_PER_STEP;
    Shell.await(() -> answered.get() >= goal || clients.stream().anyMatch(Future::isDone));
  }

  CounterHistory finish() throws InterruptedException, ExecutionException {
    running = false;
    for (Future<?> client : clients) {
      client.get();
    }
    return history;
  }

  @Override
  public void close() {
    running = false;
    threads.shutdownNow();
  }

  private void call(RespClient redis, boolean increments) throws IOException {
    long start = System.nanoTime();
    String reply = redis.call(increments ? "INCR" : "GET", "n");
    assertThat(reply).doesNotStartWith("-");
    long value = reply.equals("nil") ? 0 : Long.parseLong(reply.substring(1));
    history.add(
        new CounterHistory.Call(increments, start, System.nanoTime(), OptionalLong.of(value)));
    answered.incrementAndGet();
  }
}
