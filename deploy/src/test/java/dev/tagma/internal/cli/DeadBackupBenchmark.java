package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.yaml.Spelling;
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
 * Measures the throughput that a cluster keeps without a backup. {@code mvn verify -Precovery} runs
 * it, and prints the figures.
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
   * A stopped backup keeps its connections, so clients learn of it only by waiting. A killed one
   * closes them.
   */
  @ParameterizedTest
  @EnumSource(names = {"ZYZZYVA", "MINZYZZYVA"})
  void itKeepsMostOfItsThroughput(ProtocolKind protocol) throws Exception {
    shell.export("TAGMA_OPTS", "");
    shell.use(protocol);
    shell.init("c", "--service", "null");
    shell.tagma("up", "c").ok();
    List<Integer> windows = List.of(4_096, 1);
    measure("c", 1, WARM_UP.dividedBy(2));
    measure("c", 4_096, WARM_UP.dividedBy(2));
    Map<Integer, Double> whole = new HashMap<>();
    for (int window : windows) {
      whole.put(window, measure("c", window, INTERVAL));
    }
    for (String signal : List.of("STOP", "KILL")) {
      shell.signal(2, signal);
      for (int window : windows) {
        double left = measure("c", window, INTERVAL);
        System.out.printf(
            "%s, window %s: %,.0f ops/s, and after kill -%s of a backup %,.0f, or %.0f%%%n",
            Spelling.of(protocol),
            window,
            whole.get(window),
            signal,
            left,
            100 * left / whole.get(window));
      }
    }
    assertThat(status().get(0).get("view").asLong()).isZero();
  }
}
