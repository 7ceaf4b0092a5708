package dev.tagma.internal.compare;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.bench.CallStats;
import dev.tagma.internal.bench.ProcessUsage;
import dev.tagma.internal.compare.contender.Contender;
import dev.tagma.internal.compare.contender.Load;
import dev.tagma.internal.compare.report.Names;
import dev.tagma.internal.compare.report.Run;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Gives the machine to one contender at a time, and measures its turn. */
final class Turns {
  /** What a contender's load does in a turn. */
  interface Work {
    CallStats run(Load load) throws IOException, InterruptedException;
  }

  /** A contender is idle once it uses at most {@link #IDLE_CPU} in an interval of this length. */
  private static final Duration IDLE_INTERVAL = Duration.ofMillis(300);

  private static final Duration IDLE_CPU = Duration.ofMillis(40);
  private static final int MAX_IDLE_INTERVALS = 50;

  private final List<Contender> contenders = new ArrayList<>();

  /** Adds a contender that has just been set up, and waits until it is idle. */
  void add(Contender contender) throws IOException, InterruptedException {
    contenders.add(contender);
    awaitIdle(contender);
  }

  /**
   * Runs one turn, and prints its figures. The turn lasts until the contender is idle again, so
   * that work which it has put off counts in its own CPU time, and does not slow the next
   * contender.
   */
  Run take(String label, Contender contender, Work work) throws IOException, InterruptedException {
    Map<String, ProcessUsage> before = usage(contender);
    Duration loadBefore = contender.load().cpu();
    Duration othersBefore = cpuOfOthers(contender);
    long start = System.nanoTime();
    CallStats calls = work.run(contender.load());
    double idleCores =
        (double) cpuOfOthers(contender).minus(othersBefore).toNanos() / (System.nanoTime() - start);
    awaitIdle(contender);

    Map<String, Double> cpu = new LinkedHashMap<>();
    Map<String, Long> peaks = new LinkedHashMap<>();
    usage(contender).forEach((name, after) -> {
      cpu.put(name, microsPerOp(after.since(requireNonNull(before.get(name))).cpu(), calls));
      peaks.put(name, Math.round(after.peakResidentBytes() / 1e6));
    });
    cpu.put(Names.LOAD, microsPerOp(contender.load().cpu().minus(loadBefore), calls));
    System.err.printf(
        Locale.ROOT,
        "  %-40s %,10.0f a second, p50 %7.2f ms, us of CPU each: %s%n",
        label,
        calls.opsPerSecond(),
        calls.p50Micros() / 1000.0,
        cpu);
    return new Run(
        calls, cpu, peaks, contender.servers().view(), Math.round(100 * idleCores) / 100.0);
  }

  private static double microsPerOp(Duration cpu, CallStats calls) {
    return Math.round((double) cpu.toNanos() / calls.operations()) / 1000.0;
  }

  private static void awaitIdle(Contender contender) throws IOException, InterruptedException {
    Duration cpu = cpuOf(contender).plus(contender.load().cpu());
    for (int i = 0; i < MAX_IDLE_INTERVALS; i++) {
      Duration earlier = cpu;
      Thread.sleep(IDLE_INTERVAL.toMillis());
      cpu = cpuOf(contender).plus(contender.load().cpu());
      if (cpu.minus(earlier).compareTo(IDLE_CPU) <= 0) {
        return;
      }
    }
    System.err.println(
        "  " + contender.servers().version() + " is still busy, which may slow the next turn");
  }

  private Duration cpuOfOthers(Contender running) throws IOException {
    Duration sum = Duration.ZERO;
    for (Contender other : contenders) {
      if (!other.servers().equals(running.servers())) {
        sum = sum.plus(cpuOf(other));
      }
    }
    return sum;
  }

  private static Duration cpuOf(Contender contender) throws IOException {
    return usage(contender).values().stream()
        .map(ProcessUsage::cpu)
        .reduce(Duration.ZERO, Duration::plus);
  }

  private static Map<String, ProcessUsage> usage(Contender contender) throws IOException {
    Map<String, ProcessUsage> usage = new LinkedHashMap<>();
    for (Map.Entry<String, ProcessHandle> process :
        contender.servers().processes().entrySet()) {
      usage.put(process.getKey(), ProcessUsage.of(process.getValue()));
    }
    return usage;
  }
}
