package dev.tagma.internal.bench;

import static java.util.Objects.requireNonNull;

import java.util.Locale;
import java.util.Map;
import java.util.OptionalDouble;

/**
 * The result of one benchmark run on one cluster.
 *
 * @param offeredPerSecond the rate of an open loop in calls a second, or empty for a closed loop
 * @param processes the resources that each process used during the run, by process name
 * @param primary the process name of the replica that was the primary at the end of the run
 * @param viewChanges how many views the cluster advanced during the run
 */
public record BenchResult(
    String protocol,
    OptionalDouble offeredPerSecond,
    CallStats calls,
    Map<String, ProcessUsage> processes,
    String primary,
    long viewChanges) {
  public double cpuMicrosPerOp(String process) {
    return Math.round(
            (double) requireNonNull(processes.get(process)).cpu().toNanos() / calls.operations())
        / 1000.0;
  }

  public long residentMegabytes(String process) {
    return Math.round(requireNonNull(processes.get(process)).residentBytes() / 1e6);
  }

  /** Formats the result for a terminal: one line for the calls, and one line for each process. */
  public String text() {
    StringBuilder text = new StringBuilder(String.format(
        Locale.ROOT,
        "%s: %,.0f ops/s, p50 %.2f ms, p99 %.2f ms, longest %.2f ms, %s view changes%n",
        protocol,
        calls.opsPerSecond(),
        calls.p50Micros() / 1000.0,
        calls.p99Micros() / 1000.0,
        calls.maxMicros() / 1000.0,
        viewChanges));
    for (String name : processes.keySet()) {
      text.append(String.format(
          Locale.ROOT,
          "  %-10s %10.2f us of CPU an operation, %,5d MB resident%s%n",
          name,
          cpuMicrosPerOp(name),
          residentMegabytes(name),
          name.equals(primary) ? ", primary" : ""));
    }
    return text.toString();
  }
}
