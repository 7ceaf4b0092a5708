package dev.tagma.internal.cli;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.OutcomeUnknownException;
import dev.tagma.client.TagmaClient;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import java.util.Random;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The clients of a chaos test, in a process of their own so that it can be in a network namespace.
 * For each line of input it waits until every client has completed more calls, and prints a line.
 * At the end of the input it checks their history.
 */
final class ChaosClients {
  private static final int CLIENTS = 4;
  private static final int COUNTERS = 2;
  private static final int CALLS_PER_STEP = 40;

  private final List<CounterHistory> histories =
      Stream.generate(CounterHistory::new).limit(COUNTERS).toList();
  private final List<AtomicLong> completed =
      Stream.generate(AtomicLong::new).limit(CLIENTS).toList();
  private volatile boolean running = true;

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace(System.out);
      Runtime.getRuntime().halt(1);
    });
    new ChaosClients().run(Path.of(arguments[0]));
  }

  private void run(Path folder) throws IOException, InterruptedException {
    List<Thread> threads = IntStream.range(0, CLIENTS)
        .mapToObj(id -> new Thread(() -> work(folder, id)))
        .toList();
    threads.forEach(Thread::start);
    for (int next; (next = System.in.read()) >= 0; ) {
      if (next == '\n') {
        awaitMoreCalls();
        System.out.println("served");
      }
    }
    running = false;
    for (Thread thread : threads) {
      thread.join();
    }
    histories.forEach(history -> System.out.println(
        history.violation().orElse("linearizable: " + history.size() + " calls")));
  }

  private void awaitMoreCalls() throws InterruptedException {
    long[] before = completed.stream().mapToLong(AtomicLong::get).toArray();
    Shell.await(() -> IntStream.range(0, CLIENTS)
        .allMatch(id -> completed.get(id).get() >= before[id] + CALLS_PER_STEP));
  }

  /** One client is impatient, so that some outcomes are unknown. */
  private void work(Path folder, int id) {
    Random random = new Random(id);
    try (KvClient kv =
        new KvClient(TagmaClient.connect(folder, Duration.ofMillis(id == 0 ? 300 : 60_000)))) {
      while (running) {
        int counter = random.nextInt(COUNTERS);
        Bytes key = Bytes.utf8("counter " + counter);
        boolean increments = random.nextBoolean();
        long start = System.nanoTime();
        try {
          long value = increments
              ? kv.increment(key, 1).join()
              : Long.parseLong(kv.get(key).join().map(Bytes::toUtf8).orElse("0"));
          histories
              .get(counter)
              .add(new CounterHistory.Call(
                  increments, start, System.nanoTime(), OptionalLong.of(value)));
          completed.get(id).incrementAndGet();
        } catch (CompletionException e) {
          if (increments && e.getCause() instanceof OutcomeUnknownException) {
            histories
                .get(counter)
                .add(new CounterHistory.Call(true, start, Long.MAX_VALUE, OptionalLong.empty()));
          } else if (!(e.getCause() instanceof OutcomeUnknownException
              || e.getCause() instanceof NotExecutedException)) {
            throw e;
          }
        }
      }
    }
  }
}
