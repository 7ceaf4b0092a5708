package dev.tagma.internal.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.yaml.EnumNames;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * A benchmark of how much throughput a cluster keeps when one backup is paused or killed.
 * {@code mvn verify -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 10, unit = TimeUnit.MINUTES)
class DeadBackupBenchmark extends ShellTestBase {
  private static final Duration WARM_UP = Duration.ofSeconds(30);
  private static final Duration INTERVAL = Duration.ofSeconds(8);

  @AfterEach
  void stop() {
    shell.killReplicas();
  }

  /**
   * Both SIGSTOP and SIGKILL are measured. A paused backup keeps its connections open, so clients
   * notice its absence only by waiting. A killed backup's connections close at once.
   */
  @ParameterizedTest
  @EnumSource(names = {"ZYZZYVA", "MINZYZZYVA"})
  void measureThroughputWithoutOneBackup(ProtocolKind protocol) throws Exception {
    shell.export("TAGMA_OPTS", "");
    shell.useProtocol(protocol);
    shell.init("c", "--service", "null");
    shell.tagma("up", "c").ok();
    List<Integer> windows = List.of(4_096, 1);
    measureThroughput("c", 1, WARM_UP.dividedBy(2));
    measureThroughput("c", 4_096, WARM_UP.dividedBy(2));
    Map<Integer, Double> healthyThroughput = new HashMap<>();
    for (int window : windows) {
      healthyThroughput.put(window, measureThroughput("c", window, INTERVAL));
    }
    for (String signal : List.of("STOP", "KILL")) {
      shell.signal(2, signal);
      for (int window : windows) {
        double degradedThroughput = measureThroughput("c", window, INTERVAL);
        System.out.printf(
            "%s, window %s: %,.0f ops/s, and after kill -%s of a backup %,.0f, or %.0f%%%n",
            EnumNames.of(protocol),
            window,
            healthyThroughput.get(window),
            signal,
            degradedThroughput,
            100 * degradedThroughput / healthyThroughput.get(window));
      }
    }
    assertThat(status().get(0).get("view").asLong()).isZero();
  }
}
