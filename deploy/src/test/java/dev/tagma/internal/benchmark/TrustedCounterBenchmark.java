package dev.tagma.internal.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.bench.CallStats;
import dev.tagma.internal.bench.LoadGenerator;
import dev.tagma.internal.bench.NullWorkload;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.system.counter.InterceptableTpm;
import dev.tagma.internal.system.counter.UnixSocketRelay;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.TpmStruct;
import dev.tagma.internal.yaml.EnumNames;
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

/**
 * A benchmark of what a trusted counter costs in throughput and latency. {@code mvn verify
 * -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 20, unit = TimeUnit.MINUTES)
class TrustedCounterBenchmark extends ShellTestBase {
  private static final Duration SAMPLE_DURATION = Duration.ofSeconds(3);
  private static final int SAMPLES = 10;

  /**
   * How long the TPM of the MinBFT paper takes to make one USIG certificate. See section 7.4 of the
   * MinBFT paper (Veronese and others, 2013).
   */
  private static final long CERTIFY_MILLIS = 797;

  /** The shortest time between two increments on the TPM of the MinBFT paper (section 7.4). */
  private static final long INCREMENT_INTERVAL_MILLIS = 3_500;

  @BeforeEach
  void useTheDefaultJvmOptions() {
    shell.export("TAGMA_OPTS", "");
  }

  /**
   * The clusters are measured in rotation, in short samples, so that changes in the machine's speed
   * affect all clusters alike.
   */
  @Test
  void compareTheDaemonWithTheNonsecureCounter() throws Exception {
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
      measureThroughput(name, 1, Duration.ofSeconds(20));
      measureThroughput(name, 4_096, Duration.ofSeconds(20));
    }

    for (int window : List.of(1, 4_096, 32_768, 131_072)) {
      Map<String, Double> means = new LinkedHashMap<>();
      for (int sample = 0; sample < SAMPLES; sample++) {
        for (String name : clusters.keySet()) {
          means.merge(
              name, measureThroughput(name, window, SAMPLE_DURATION) / SAMPLES, Double::sum);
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
  void aTpmAsSlowAsInTheMinBftPaperCausesNoViewChange(ProtocolKind protocol) throws Exception {
    shell.useProtocol(protocol);
    List<InterceptableTpm> tpms = new ArrayList<>();
    try {
      for (int id : shell.replicaIds()) {
        tpms.add(new InterceptableTpm(shell, folder.resolve("tpm-" + id)));
        tpms.get(id).relay.setHook(throttle());
        enrol(id, "--usig", "tpm2", "--tpm", tpms.get(id).socket.toString());
      }
      shell.init("c", "--service", "null", "--enrolments", "0.yaml,1.yaml,2.yaml");
      adoptCounters();
      shell.tagma("up", "c").ok();

      for (int window : List.of(170_000, 250_000)) {
        try (LoadGenerator load =
            new LoadGenerator(NullWorkload.EMPTY, List.of(folder.resolve("c/client")))) {
          load.closedLoop(window, Duration.ofMillis(6 * INCREMENT_INTERVAL_MILLIS));
          CallStats interval =
              load.closedLoop(window, Duration.ofMillis(24 * INCREMENT_INTERVAL_MILLIS));
          System.out.printf(
              "%s, window %s: %,.0f ops/s, median latency %,d ms%n",
              EnumNames.of(protocol), window, interval.opsPerSecond(), interval.p50Micros() / 1000);
        }
      }

      assertThat(status()).allMatch(replica -> replica.get("view").asText().equals("0"));
      shell.tagma("down", "c").ok();
    } finally {
      for (InterceptableTpm tpm : tpms) {
        tpm.close();
      }
    }
  }

  /**
   * Returns a relay hook that makes an emulated TPM as slow as the chip of the MinBFT paper. It
   * refuses an increment with TPM_RC_NV_RATE if the previous increment began less than
   * {@link #INCREMENT_INTERVAL_MILLIS} ago, and otherwise delays the increment by
   * {@link #CERTIFY_MILLIS}.
   */
  private static UnixSocketRelay.Hook throttle() {
    byte[] nvRateResponse = new TpmStruct().u16(0x8001).u32(10).u32(0x920).toArray();
    AtomicLong readyAt = new AtomicLong(Long.MIN_VALUE);
    return (command, chip) -> {
      if (InterceptableTpm.commandCode(command) == Tpm2Pin.CC_NV_INCREMENT) {
        long now = Clock.SYSTEM.elapsedMillis();
        if (now < readyAt.get()) {
          return nvRateResponse;
        }
        readyAt.set(now + INCREMENT_INTERVAL_MILLIS);
        while (Clock.SYSTEM.elapsedMillis() < now + CERTIFY_MILLIS) {
          LockSupport.parkNanos(1_000_000);
        }
      }
      return chip.forward();
    };
  }
}
