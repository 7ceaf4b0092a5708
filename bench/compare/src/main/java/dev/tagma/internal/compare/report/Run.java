package dev.tagma.internal.compare.report;

import dev.tagma.internal.bench.CallStats;
import java.util.Map;

/**
 * One turn of one contender.
 *
 * @param cpuMicrosPerOp each process's CPU time for an operation, with the work that it put off
 *     until after the last reply
 * @param peakMegabytes each server's peak resident memory since it started, in millions of bytes
 * @param view the view of a Tagma cluster after the run. It is 0 unless there was a view change
 * @param idleCores how many cores the other contenders used during the run
 */
public record Run(
    CallStats calls,
    Map<String, Double> cpuMicrosPerOp,
    Map<String, Long> peakMegabytes,
    long view,
    double idleCores) {
  /** Returns the CPU time that all of Tagma's replicas together spent on an operation. */
  double replicasCpuMicros() {
    return cpuMicrosPerOp.entrySet().stream()
        .filter(process -> process.getKey().startsWith(Names.REPLICA_PREFIX))
        .mapToDouble(Map.Entry::getValue)
        .sum();
  }

  /**
   * Returns the CPU time for an operation of Tagma's primary, and of its trusted counter's daemon.
   */
  double primaryCpuMicros() {
    long primary = view
        % cpuMicrosPerOp.keySet().stream()
            .filter(name -> name.startsWith(Names.REPLICA_PREFIX))
            .count();
    return cpuMicrosPerOp.getOrDefault(Names.REPLICA_PREFIX + primary, Double.NaN)
        + cpuMicrosPerOp.getOrDefault("usig-" + primary, 0.0);
  }

  double opsPerSecond() {
    return calls.opsPerSecond();
  }

  double p50Millis() {
    return calls.p50Micros() / 1000.0;
  }

  double p99Millis() {
    return calls.p99Micros() / 1000.0;
  }
}
