package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.bench.Load;
import dev.tagma.internal.bench.NullCalls;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.usig.Struct;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.yaml.Spelling;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Measures what a trusted counter costs. {@code mvn verify -Precovery} prints the figures. */
@Timeout(value = 20, unit = TimeUnit.MINUTES)
class CounterBenchmark extends ShellTestBase {
  private static final Duration SLICE = Duration.ofSeconds(3);
  private static final int SLICES = 10;

  /** The chip of the MinBFT paper. */
  private static final long UI_MILLIS = 797;

  private static final long INTERVAL_MILLIS = 3_500;

  @BeforeEach
  void useTheUsersJvm() {
    shell.export("TAGMA_OPTS", "");
  }

  /** The clusters take turns under load, so that the machine's changes of speed fall on all. */
  @Test
  void theDaemonAgainstTheNonsecureCounter() throws Exception {
    Map<String, List<String>> clusters = new LinkedHashMap<>();
    clusters.put("nonsecure", List.of());
    clusters.put("daemon", List.of("--usig", "daemon"));
    clusters.put("daemon-signature", List.of("--usig", "daemon", "--usig-form", "signature"));
    for (String name : clusters.keySet()) {
      shell.init(
          name,
          Stream.concat(Stream.of("--service", "null"), clusters.get(name).stream())
              .toArray(String[]::new));
      shell.tagma("up", name).ok();
      measure(name, 1, Duration.ofSeconds(20));
      measure(name, 4_096, Duration.ofSeconds(20));
    }

    for (int window : List.of(1, 4_096, 32_768, 131_072)) {
      Map<String, Double> means = new LinkedHashMap<>();
      for (int slice = 0; slice < SLICES; slice++) {
        for (String name : clusters.keySet()) {
          means.merge(name, measure(name, window, SLICE) / SLICES, Double::sum);
        }
      }
      means.forEach((name, mean) -> System.out.printf(
          "window %s, %s: %,.0f ops/s, or %.0f%%%n",
          window, name, mean, 100 * mean / means.get("nonsecure")));
      assertThat(means.values()).allMatch(mean -> mean > 0);
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "MINZYZZYVA"})
  void aChipAsSlowAsThePapersHoldsTheView(ProtocolKind protocol) throws Exception {
    shell.use(protocol);
    List<TappedTpm> chips = new ArrayList<>();
    try {
      for (int id : shell.ids()) {
        chips.add(new TappedTpm(shell, folder.resolve("tpm-" + id)));
        chips.get(id).relay.tap(throttle());
        enrol(id, "--usig", "tpm2", "--tpm", chips.get(id).socket.toString());
      }
      shell.init("c", "--service", "null", "--enrolments", "0.yaml,1.yaml,2.yaml");
      adoptCounters();
      shell.tagma("up", "c").ok();

      for (int window : List.of(170_000, 250_000)) {
        try (Load load = new Load(NullCalls.EMPTY, List.of(folder.resolve("c/client")))) {
          load.closedLoop(window, Duration.ofMillis(6 * INTERVAL_MILLIS));
          Load.Interval interval = load.closedLoop(window, Duration.ofMillis(24 * INTERVAL_MILLIS));
          System.out.printf(
              "%s, window %s: %,.0f ops/s, median latency %,d ms%n",
              Spelling.of(protocol), window, interval.opsPerSecond(), interval.p50Micros() / 1000);
        }
      }

      assertThat(status()).allMatch(replica -> replica.get("view").asText().equals("0"));
      shell.tagma("down", "c").ok();
    } finally {
      for (TappedTpm chip : chips) {
        chip.close();
      }
    }
  }

  /**
   * Refuses an increment that comes too soon as a chip does, and is slow over one that does not.
   */
  private static Relay.Tap throttle() {
    byte[] nvRate = new Struct().u16(0x8001).u32(10).u32(0x920).toArray();
    AtomicLong readyAt = new AtomicLong(Long.MIN_VALUE);
    return (command, chip) -> {
      if (TappedTpm.code(command) == Tpm2Pin.CC_NV_INCREMENT) {
        long now = Clock.SYSTEM.elapsedMillis();
        if (now < readyAt.get()) {
          return nvRate;
        }
        readyAt.set(now + INTERVAL_MILLIS);
        while (Clock.SYSTEM.elapsedMillis() < now + UI_MILLIS) {
          LockSupport.parkNanos(1_000_000);
        }
      }
      return chip.answer();
    };
  }
}
