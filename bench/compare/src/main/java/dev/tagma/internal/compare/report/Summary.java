package dev.tagma.internal.compare.report;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.DoubleFunction;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** The table of the figures by which Tagma's speed is judged, each with the project's target. */
final class Summary {
  /** The target of a line: at least these values, or at most these. */
  private record Target(boolean isMinimum, double minbft, double zyzzyva) {
    double of(String protocol) {
      return protocol.equals(Names.MINBFT) ? minbft : zyzzyva;
    }
  }

  private final Results results;
  private final List<List<String>> lines = new ArrayList<>();

  private Summary(Results results) {
    this.results = results;
  }

  /** Returns the table. It leaves out the lines for which runs are missing. */
  static String table(Results results) {
    Summary summary = new Summary(results);
    summary.addRates();
    summary.addCosts();
    return summary.lines.isEmpty()
        ? ""
        : Tables.markdown(List.of("measure", "`minbft`", "`zyzzyva`", "target"), summary.lines);
  }

  private void addRates() {
    add(
        "random writes, against one Redis",
        Figures::percent,
        atLeast(0.2, 0.15),
        rate(Row.WRITES, Names.REDIS));
    add("random writes, against etcd", Figures::times, atLeast(4, 3), rate(Row.WRITES, Names.ETCD));
    add(
        "random reads, against one Redis",
        Figures::percent,
        atLeast(0.25, 0.2),
        rate(Row.READS, Names.REDIS));
    add(
        "YCSB A on a million records, against 100,000",
        Figures::percent,
        atLeast(0.7, 0.7),
        ratio(
            Row.YCSB,
            Names.MANY_RECORDS,
            protocol -> protocol + Names.FEW_RECORDS,
            Run::opsPerSecond));
    add(
        "200 callers' writes, against BFT-SMaRt",
        Figures::times,
        atLeast(2, 1.5),
        rate(Row.CALLERS, Names.BFT_SMART));
    add(
        "200 callers' writes, against etcd",
        Figures::times,
        atLeast(1.5, 1.2),
        rate(Row.CALLERS, Names.ETCD));
    add(
        "200 callers' empty operations, against BFT-SMaRt",
        Figures::times,
        atLeast(2, 1.5),
        rate(Row.EMPTY_CALLERS, Names.BFT_SMART));
    add(
        "one caller's p50, against etcd's",
        Figures::times,
        atMost(1),
        ratio(Row.ONE_CALLER, "", protocol -> Names.ETCD, Run::p50Millis));
    add(
        "pipelined empty operations, against the earlier release",
        Figures::times,
        atLeast(0.9, 0.9),
        ratio(Row.EMPTY, "", protocol -> protocol + Names.EARLIER, Run::opsPerSecond));
  }

  private void addCosts() {
    add(
        "the primary's CPU time for one of those, against `none`",
        Figures::times,
        atMost(1.5),
        ratio(Row.EMPTY, "", protocol -> Names.UNREPLICATED, Run::primaryCpuMicros));
    for (Row row : List.of(Row.SESSIONS, Row.QUEUE)) {
      add(
          row.title() + ": CPU time after a million operations, against at first",
          Figures::times,
          atMost(1.5),
          protocol -> results
              .series(row, protocol + Names.LATER)
              .flatMap(later -> results
                  .series(row, protocol + Names.AT_FIRST)
                  .map(first ->
                      later.median(Run::replicasCpuMicros) / first.min(Run::replicasCpuMicros))));
    }
    DoubleFunction<String> megabytes = value -> Figures.number(value) + " MB";
    add(
        "a replica's peak resident memory, with a million keys",
        megabytes,
        atMost(1000),
        protocol -> Stream.of(
                peak(Row.WRITES, protocol),
                peak(Row.READS, protocol),
                peak(Row.YCSB, protocol + Names.MANY_RECORDS))
            .flatMap(Optional::stream)
            .max(Double::compare));
    add(
        "a replica's peak resident memory, with twenty million keys",
        megabytes,
        atMost(1000),
        protocol -> peak(Row.LARGE, protocol));
    add(
        "a replica's restart after `kill -9`, with twenty million keys",
        value -> Figures.number(value) + " s",
        atMost(15),
        protocol -> results
            .series(Row.LARGE, protocol)
            .map(series ->
                Series.median(series.restartSeconds().stream().mapToDouble(Double::doubleValue))));
  }

  private Optional<Double> peak(Row row, String contender) {
    return results.series(row, contender).map(series ->
        (double) series.peakMegabytes(Names.REPLICA_PREFIX));
  }

  private Function<String, Optional<Double>> rate(Row row, String other) {
    return ratio(row, "", protocol -> other, Run::opsPerSecond);
  }

  /** Divides the median of a protocol's contender with this suffix by the median of another. */
  private Function<String, Optional<Double>> ratio(
      Row row, String suffix, UnaryOperator<String> other, ToDoubleFunction<Run> figure) {
    return protocol -> results
        .series(row, protocol + suffix)
        .flatMap(own -> results
            .series(row, other.apply(protocol))
            .map(others -> own.median(figure) / others.median(figure)));
  }

  private static Target atLeast(double minbft, double zyzzyva) {
    return new Target(true, minbft, zyzzyva);
  }

  private static Target atMost(double both) {
    return new Target(false, both, both);
  }

  private void add(
      String measure,
      DoubleFunction<String> format,
      Target target,
      Function<String, Optional<Double>> figure) {
    if (Names.PROTOCOLS.stream().map(figure).allMatch(Optional::isEmpty)) {
      return;
    }
    List<String> line = new ArrayList<>(List.of(measure));
    for (String protocol : Names.PROTOCOLS) {
      double limit = target.of(protocol);
      line.add(figure
          .apply(protocol)
          .map(value -> format.apply(value)
              + ((target.isMinimum() ? value >= limit : value <= limit) ? "" : ", missed"))
          .orElse(""));
    }
    line.add((target.isMinimum() ? "at least " : "at most ")
        + format.apply(target.minbft())
        + (target.minbft() == target.zyzzyva() ? "" : " and " + format.apply(target.zyzzyva())));
    lines.add(line);
  }
}
