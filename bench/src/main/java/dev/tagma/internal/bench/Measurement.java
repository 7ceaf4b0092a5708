package dev.tagma.internal.bench;

import static java.util.Objects.requireNonNull;

import java.util.Locale;
import java.util.Map;
import java.util.OptionalDouble;

/**
 * One run on one cluster.
 *
 * @param offered the rate of an open loop
 * @param processes what each process used in the run, by its name
 * @param primary the name of the one that led at its end
 */
public record Measurement(
    String protocol,
    OptionalDouble offered,
    Load.Interval calls,
    Map<String, Usage> processes,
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

  /** Returns it for a terminal: a line for the calls, and one for each process. */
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
