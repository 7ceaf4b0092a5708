package dev.tagma.internal.system.fault;

import dev.tagma.Bytes;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.OutcomeUnknownException;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.system.fixture.LinearizabilityChecker;
import dev.tagma.internal.system.fixture.Shell;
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
 * The clients of {@link ChaosIT}, which increment and read keys without pause. They have a process
 * of their own, so that they can run in a network namespace.
 *
 * <p>For each line on its standard input, the process waits until every client has completed more
 * calls, and then prints {@code served}. When the input ends, it prints for each key whether the
 * calls were linearizable.
 */
final class ChaosClients {
  private static final int CLIENTS = 4;
  private static final int KEYS = 2;
  /** How many more calls each client must complete before the process prints {@code served}. */
  private static final int CALLS_PER_STEP = 40;

  private final List<LinearizabilityChecker> checkers =
      Stream.generate(LinearizabilityChecker::new).limit(KEYS).toList();
  private final List<AtomicLong> completedCalls =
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
        .mapToObj(id -> new Thread(() -> runClient(folder, id)))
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
    checkers.forEach(checker -> System.out.println(
        checker.violation().orElse("linearizable: " + checker.callCount() + " calls")));
  }

  private void awaitMoreCalls() throws InterruptedException {
    long[] before = completedCalls.stream().mapToLong(AtomicLong::get).toArray();
    Shell.await(() -> IntStream.range(0, CLIENTS)
        .allMatch(id -> completedCalls.get(id).get() >= before[id] + CALLS_PER_STEP));
  }

  /**
   * Runs one client until the input ends. Client 0 has a timeout of only 300 ms, so that some of
   * its calls have an unknown outcome.
   */
  private void runClient(Path folder, int id) {
    Random random = new Random(id);
    try (KvClient kv =
        new KvClient(TagmaClient.connect(folder, Duration.ofMillis(id == 0 ? 300 : 60_000)))) {
      while (running) {
        int keyIndex = random.nextInt(KEYS);
        Bytes key = Bytes.utf8("counter " + keyIndex);
        boolean isIncrement = random.nextBoolean();
        long start = System.nanoTime();
        try {
          long value = isIncrement
              ? kv.increment(key, 1).join()
              : Long.parseLong(kv.get(key).join().map(Bytes::toUtf8).orElse("0"));
          checkers
              .get(keyIndex)
              .add(new LinearizabilityChecker.Call(
                  isIncrement, start, System.nanoTime(), OptionalLong.of(value)));
          completedCalls.get(id).incrementAndGet();
        } catch (CompletionException e) {
          if (isIncrement && e.getCause() instanceof OutcomeUnknownException) {
            checkers
                .get(keyIndex)
                .add(new LinearizabilityChecker.Call(
                    true, start, Long.MAX_VALUE, OptionalLong.empty()));
          } else if (!(e.getCause() instanceof OutcomeUnknownException
              || e.getCause() instanceof NotExecutedException)) {
            throw e;
          }
        }
      }
    }
  }
}
