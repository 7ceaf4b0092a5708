package dev.tagma.internal.compare.report;

import java.util.List;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/**
 * The runs of one contender in one row.
 *
 * @param uncounted the runs that are left out of the medians, such as those of the warm-up
 * @param restartSeconds how long each restart of a replica took, in a row that has restarts
 */
public record Series(
    String version, List<Run> uncounted, List<Run> runs, List<Double> restartSeconds) {
  double median(ToDoubleFunction<Run> figure) {
    return median(runs.stream().mapToDouble(figure));
  }

  static double median(DoubleStream values) {
    double[] sorted = values.sorted().toArray();
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  double min(ToDoubleFunction<Run> figure) {
    return runs.stream().mapToDouble(figure).min().orElseThrow();
  }

  /** Returns the highest resident memory of the servers whose names begin with a prefix. */
  long peakMegabytes(String prefix) {
    return Stream.concat(uncounted.stream(), runs.stream())
        .flatMap(run -> run.peakMegabytes().entrySet().stream())
        .filter(process -> process.getKey().startsWith(prefix))
        .mapToLong(process -> process.getValue())
        .max()
        .orElseThrow();
  }
}
