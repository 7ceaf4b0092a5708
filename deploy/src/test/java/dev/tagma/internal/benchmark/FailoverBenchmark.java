package dev.tagma.internal.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.system.fixture.PutLoad;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.LongUnaryOperator;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A benchmark of how long writes pause when the primary fails, and of what it takes a lagging
 * replica to catch up. It uses real processes. {@code mvn verify -Pbenchmark} runs it, and prints
 * the figures.
 */
@Timeout(value = 20, unit = TimeUnit.MINUTES)
class FailoverBenchmark extends ShellTestBase {
  private static final int FAILOVERS = 5;
  private static final int KEYS = 200_000;
  private static final Pattern STATE_TRANSFER_LINE =
      Pattern.compile("fetched the state of slot \\d+, in (\\d+) bytes");

  private KvClient kv;

  @BeforeEach
  void start() {
    shell.export("TAGMA_OPTS", "-Xmx256m");
    shell.init("c");
    shell.tagma("up", "c").ok();
    kv = new KvClient(TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(2)));
  }

  @AfterEach
  void stop() {
    kv.close();
    shell.killReplicas();
  }

  @ParameterizedTest
  @ValueSource(strings = {"KILL", "STOP"})
  void measureThePauseWhenThePrimaryFails(String signal) throws Exception {
    List<Long> pauseMillis = new ArrayList<>();
    try (PutLoad load = new PutLoad(kv, 64, 100, number -> number % 1_000)) {
      for (int i = 0; i < FAILOVERS; i++) {
        load.runFor(10);
        int primary = (int) (highestView() % 3);
        load.longestPauseNanos.set(0);
        shell.signal(primary, signal);
        load.runFor(5);
        pauseMillis.add(load.longestPauseNanos.get() / 1_000_000);
        shell.kill(primary);
        shell.tagma("up", "c").ok();
      }
    }
    System.out.println("The longest pause in writes after kill -" + signal
        + " of the primary, in ms: " + pauseMillis);
    assertThat(highestView()).isEqualTo(FAILOVERS);
  }

  @Test
  void measureCatchingUpAfterTwoGigabytesOfWrites() throws Exception {
    kv.increment(Bytes.utf8("started"), 1).join();
    shell.signal(2, "STOP");
    long startNanos = System.nanoTime();
    write(512, 8_192, 262_144, number -> number);
    System.out.printf(
        "Wrote 2 GiB in %.0f s beside a stopped replica, with heaps of 256 MB%n",
        secondsSince(startNanos));

    try (PutLoad load = new PutLoad(kv, 16, 8_192, number -> number * 7_919 % 262_144)) {
      shell.signal(2, "CONT");
      startNanos = System.nanoTime();
      Shell.await(() -> {
        List<JsonNode> replicas = status();
        return replicas.get(2).get("up").asBoolean()
            && !replicas.get(2).get("fetching").asBoolean()
            && replicas.get(2).get("executed").asLong()
                >= replicas.get(0).get("checkpoint").asLong();
      });
      System.out.printf(
          "It caught up in %.0f s, beside %,d more writes, and fetched %,d bytes%n",
          secondsSince(startNanos), load.completedPuts.get(), fetchedBytes());
    }
    assertThat(awaitAgreement().get("view").asLong()).isZero();
  }

  @Test
  void measureStateTransferAfterOnePercentOfTheKeysChange() throws Exception {
    write(2_048, 1_024, KEYS, number -> number);
    awaitAgreement();
    shell.kill(2);
    // Overwrites 1% of the keys so many times that the other replicas' logs no longer hold the
    // slots that replica 2 has missed. Replica 2 then needs a state transfer.
    write(2_048, 1_024, 2 * KEYS, number -> number * 100 % KEYS);
    long before = fetchedBytes();

    shell.tagma("up", "c").ok();
    awaitAgreement();

    long bytes = fetchedBytes() - before;
    System.out.printf(
        "After writes to 1%% of %,d keys it fetched %,d bytes, %.2f%% of the values' size%n",
        KEYS, bytes, 100.0 * bytes / KEYS / 1_024);
    assertThat(bytes).isPositive().isLessThan(KEYS * 1_024L / 20);
  }

  /** Runs a {@link PutLoad} until at least {@code count} puts have completed. */
  private void write(int outstandingPuts, int valueBytes, long count, LongUnaryOperator keys)
      throws InterruptedException {
    try (PutLoad writer = new PutLoad(kv, outstandingPuts, valueBytes, keys)) {
      Shell.await(() -> writer.completedPuts.get() >= count || writer.failure.isDone());
    }
  }

  /** Returns the bytes of all state transfers of replica 2 so far, according to its output. */
  private long fetchedBytes() {
    return STATE_TRANSFER_LINE
        .matcher(replicaOutput(2))
        .results()
        .mapToLong(line -> Long.parseLong(line.group(1)))
        .sum();
  }

  private long highestView() {
    return status().stream()
        .mapToLong(replica -> replica.get("view").asLong())
        .max()
        .orElseThrow();
  }

  private static double secondsSince(long startNanos) {
    return (System.nanoTime() - startNanos) / 1e9;
  }
}
