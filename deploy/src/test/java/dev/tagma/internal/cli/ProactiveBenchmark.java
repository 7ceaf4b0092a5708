package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.server.RecoveryFiles;
import dev.tagma.internal.yaml.Spelling;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.Timeout;

/**
 * Measures what proactive recovery costs with 1 GB of state. {@code mvn verify -Precovery} runs it,
 * and prints the figures. Periods with and without a recovery alternate, since the machine's speed
 * drifts.
 */
@Timeout(value = 40, unit = TimeUnit.MINUTES)
@TestMethodOrder(MethodOrderer.MethodName.class) // The last leaves this JVM on one core.
class ProactiveBenchmark extends ShellTestBase {
  private static final int VALUE_BYTES = Integer.getInteger("tagma.value", 4_096);
  private static final int KEYS =
      Integer.getInteger("tagma.megabytes", 1_024) * ((1 << 20) / VALUE_BYTES);
  private static final int HOT_KEYS = KEYS / 100;
  private static final int PERIOD_SECONDS = 30;
  private static final ProtocolKind PROTOCOL =
      ProtocolKind.valueOf(System.getProperty("tagma.protocol", "pbft").toUpperCase(Locale.ROOT));

  @AfterEach
  void stop() {
    shell.killReplicas();
  }

  @Test
  void onSharedCores() throws Exception {
    measure(id -> {}, List.of());
  }

  /**
   * As on a host of its own, the work of the replica that recovers takes no time from the others.
   */
  @Test
  void withACoreOfItsOwn() throws Exception {
    shell.require("taskset", "util-linux");
    measure(
        id -> {
          pin(ProcessHandle.current(), 0);
          shell.ids().forEach(each -> pin(shell.replica(each), each == id ? 1 : 0));
        },
        List.of("taskset", "--cpu-list", "1"));
  }

  private void pin(ProcessHandle process, int core) {
    // It fails if a thread ends meanwhile.
    while (shell
            .run(
                "taskset",
                "--all-tasks",
                "--cpu-list",
                "--pid",
                Integer.toString(core),
                Long.toString(process.pid()))
            .status()
        != 0) {
      assertThat(process.isAlive()).isTrue();
    }
  }

  /**
   * Calls {@code place} before each replica's two periods, and starts its next process behind a
   * prefix.
   */
  private void measure(IntConsumer place, List<String> prefix) throws Exception {
    shell.export("TAGMA_OPTS", "-Xmx512m");
    shell.use(PROTOCOL);
    shell.init("c");
    shell.tagma("up", "c").ok();
    try (KvClient kv = patient("c/client")) {
      try (PutLoad fill = new PutLoad(kv, 1_024, VALUE_BYTES, number -> number % KEYS)) {
        Shell.await(() -> fill.done.get() >= KEYS || fill.failure.isDone());
      }
      awaitAgreement();
      for (int window : List.of(64, 1)) {
        compare(kv, window, place, prefix);
      }
    }
    assertThat(log(0)).contains("nothing wrong");
  }

  private void compare(KvClient kv, int window, IntConsumer place, List<String> prefix)
      throws Exception {
    try (PutLoad load =
        new PutLoad(kv, window, VALUE_BYTES, number -> number * 7_919 % HOT_KEYS * 100)) {
      load.runFor(PERIOD_SECONDS);
      long quiet = 0;
      long recovering = 0;
      for (int id : shell.ids()) {
        place.accept(id);
        quiet += period(load, () -> "no recovery");
        recovering += period(load, () -> recover(id, prefix));
      }
      System.out.printf(
          "With %s puts outstanding, %s keeps %.1f%% of its throughput%n",
          window, Spelling.of(PROTOCOL), 100.0 * recovering / quiet);
    }
  }

  /** Does as a watchdog does, and returns the report. */
  private String recover(int id, List<String> prefix) throws IOException, InterruptedException {
    Path home = folder.resolve("c/replica-" + id);
    RecoveryFiles files = new RecoveryFiles(home);
    files.markDue();
    Shell.await(() -> !shell.isRunning(id));
    shell
        .builder(Stream.concat(
                prefix.stream(), Stream.of(Shell.TAGMA.toString(), "replica", home.toString()))
            .toArray(String[]::new))
        .redirectErrorStream(true)
        .redirectOutput(Redirect.appendTo(home.resolve("replica.log").toFile()))
        .start();
    Shell.await(() -> !files.isDue());
    return files.last().report();
  }

  /** Returns the puts a second, over a period that begins with some work. */
  private static long period(PutLoad load, Callable<String> work) throws Exception {
    long begun = System.nanoTime();
    long before = load.done.get();
    load.longestGap.set(0);
    String said = work.call();
    TimeUnit.NANOSECONDS.sleep(
        begun + TimeUnit.SECONDS.toNanos(PERIOD_SECONDS) - System.nanoTime());
    long rate = (load.done.get() - before) * 1_000_000_000L / (System.nanoTime() - begun);
    System.out.printf(
        "%,d puts/s, longest pause %,d ms: %s%n", rate, load.longestGap.get() / 1_000_000, said);
    return rate;
  }
}
