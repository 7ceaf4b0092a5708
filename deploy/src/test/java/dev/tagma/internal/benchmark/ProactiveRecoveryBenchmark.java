package dev.tagma.internal.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.server.folder.RecoveryFiles;
import dev.tagma.internal.system.fixture.PutLoad;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.yaml.EnumNames;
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
 * A benchmark of the throughput that a cluster with 1 GB of state loses during a proactive
 * recovery. Periods with and without a recovery alternate, because the machine's speed drifts.
 * {@code mvn verify -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 40, unit = TimeUnit.MINUTES)
@TestMethodOrder(MethodOrderer.MethodName.class) // The last test pins this JVM to a core.
class ProactiveRecoveryBenchmark extends ShellTestBase {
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
  void measureOnSharedCores() throws Exception {
    measureRecoveryCost(id -> {}, List.of());
  }

  /**
   * The recovering replica has core 1 to itself, and all other processes share core 0. So the
   * recovery takes no CPU time from the other replicas, as if it ran on a separate host.
   */
  @Test
  void measureWithADedicatedCoreForTheRecoveringReplica() throws Exception {
    shell.requireTool("taskset", "util-linux");
    measureRecoveryCost(
        id -> {
          pinToCore(ProcessHandle.current(), 0);
          shell
              .replicaIds()
              .forEach(each -> pinToCore(shell.replicaProcess(each), each == id ? 1 : 0));
        },
        List.of("taskset", "--cpu-list", "1"));
  }

  private void pinToCore(ProcessHandle process, int core) {
    // taskset fails if one of the process's threads ends while it runs, so retry.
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
   * Fills the state, and then measures with 64 outstanding puts and with one.
   *
   * @param assignCores is called with a replica's id before the two periods of that replica, one
   *     without and one with its recovery
   * @param commandPrefix the command, such as {@code taskset}, under which the recovering replica
   *     is restarted
   */
  private void measureRecoveryCost(IntConsumer assignCores, List<String> commandPrefix)
      throws Exception {
    shell.export("TAGMA_OPTS", "-Xmx512m");
    shell.useProtocol(PROTOCOL);
    shell.init("c");
    shell.tagma("up", "c").ok();
    try (KvClient kv = connectKv("c/client")) {
      try (PutLoad fill = new PutLoad(kv, 1_024, VALUE_BYTES, number -> number % KEYS)) {
        Shell.await(() -> fill.completedPuts.get() >= KEYS || fill.failure.isDone());
      }
      awaitAgreement();
      for (int outstandingPuts : List.of(64, 1)) {
        compareWithAndWithoutRecovery(kv, outstandingPuts, assignCores, commandPrefix);
      }
    }
    assertThat(replicaOutput(0)).contains("nothing wrong");
  }

  /**
   * Recovers each replica once under load, and prints the throughput during recoveries as a
   * percentage of the throughput without them.
   */
  private void compareWithAndWithoutRecovery(
      KvClient kv, int outstandingPuts, IntConsumer assignCores, List<String> commandPrefix)
      throws Exception {
    try (PutLoad load =
        new PutLoad(kv, outstandingPuts, VALUE_BYTES, number -> number * 7_919 % HOT_KEYS * 100)) {
      load.runFor(PERIOD_SECONDS);
      long quiet = 0;
      long recovering = 0;
      for (int id : shell.replicaIds()) {
        assignCores.accept(id);
        quiet += measurePeriod(load, () -> "no recovery");
        recovering += measurePeriod(load, () -> recover(id, commandPrefix));
      }
      System.out.printf(
          "With %s puts outstanding, %s keeps %.1f%% of its throughput%n",
          outstandingPuts, EnumNames.of(PROTOCOL), 100.0 * recovering / quiet);
    }
  }

  /**
   * Recovers a replica as a watchdog would: marks the recovery as due, waits for the replica to
   * exit, and starts it again. Returns the replica's report on the recovery.
   */
  private String recover(int id, List<String> commandPrefix)
      throws IOException, InterruptedException {
    Path home = folder.resolve("c/replica-" + id);
    RecoveryFiles files = new RecoveryFiles(home);
    files.markDue();
    Shell.await(() -> !shell.isRunning(id));
    shell
        .processBuilder(Stream.concat(
                commandPrefix.stream(),
                Stream.of(Shell.TAGMA.toString(), "replica", home.toString()))
            .toArray(String[]::new))
        .redirectErrorStream(true)
        .redirectOutput(Redirect.appendTo(home.resolve("replica.log").toFile()))
        .start();
    Shell.await(() -> !files.isDue());
    return files.last().report();
  }

  /**
   * Runs {@code work} at the start of one period, and returns the puts a second over the whole
   * period. It also prints that rate, the longest pause and the text that {@code work} returns.
   */
  private static long measurePeriod(PutLoad load, Callable<String> work) throws Exception {
    long startNanos = System.nanoTime();
    long before = load.completedPuts.get();
    load.longestPauseNanos.set(0);
    String description = work.call();
    TimeUnit.NANOSECONDS.sleep(
        startNanos + TimeUnit.SECONDS.toNanos(PERIOD_SECONDS) - System.nanoTime());
    long rate =
        (load.completedPuts.get() - before) * 1_000_000_000L / (System.nanoTime() - startNanos);
    System.out.printf(
        "%,d puts/s, longest pause %,d ms: %s%n",
        rate, load.longestPauseNanos.get() / 1_000_000, description);
    return rate;
  }
}
