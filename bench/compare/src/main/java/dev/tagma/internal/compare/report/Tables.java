package dev.tagma.internal.compare.report;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The text and the tables that are made of the raw runs, in Markdown. */
public final class Tables {
  /** The rows of the README's table and of the plot. The real workloads come first. */
  static final List<Row> HEADLINE_ROWS =
      List.of(Row.WRITES, Row.CALLERS, Row.ONE_CALLER, Row.EMPTY);

  static final List<String> HEADLINE_CONTENDERS =
      List.of(Names.MINBFT, Names.ZYZZYVA, Names.ETCD, Names.BFT_SMART);

  private Tables() {}

  /** Returns the README's text, for results that have all of {@link #HEADLINE_ROWS}. */
  static String headline(Results results, String plot) {
    List<List<String>> lines = new ArrayList<>();
    for (Row row : HEADLINE_ROWS) {
      List<String> line = new ArrayList<>(List.of(row.title(), headlineUnit(row)));
      for (String contender : HEADLINE_CONTENDERS) {
        line.add(results
            .series(row, contender)
            .map(series -> Figures.number(headlineFigure(row, series)))
            .orElse(""));
      }
      lines.add(line);
    }
    return """
        These are writes of 100 bytes to random keys among a million, and then empty operations. All servers and clients share one machine, with
        %s.

        - **Tagma** has its default settings: signatures, TLS and fsync are on, and MinBFT's trusted counters are separate daemons.
        - **etcd** uses Raft, and so survives only crashes. Its three members sync to disk, and use no TLS.
        - **BFT-SMaRt** is another BFT library for Java. It gets requests of the same size, but stores nothing, and its clients do not sign.

        %s
        In the first row, Tagma's writes come through its Redis gateway. One Redis that syncs each write makes %s a second. A Tagma client signs all its
        waiting calls as one request, so pipelined calls share the cost of ordering it.
        In the last row, Tagma's one client keeps 32,768 calls outstanding, and BFT-SMaRt's eight keep 400 each.

        ![The table's figures as bars](%s)
        """.formatted(
            distinct(results, sitting -> Stream.of(sitting.machine())),
            markdown(
                List.of(
                    "load",
                    "measure",
                    "Tagma, `minbft`",
                    "Tagma, `zyzzyva`",
                    Names.ETCD,
                    Names.BFT_SMART),
                lines),
            Figures.number(
                results.series(Row.WRITES, Names.REDIS).orElseThrow().median(Run::opsPerSecond)),
            plot);
  }

  static double headlineFigure(Row row, Series series) {
    return series.median(row == Row.ONE_CALLER ? Run::p50Millis : Run::opsPerSecond);
  }

  static String headlineUnit(Row row) {
    return row == Row.ONE_CALLER ? "median latency in ms" : "operations a second";
  }

  /** Returns all figures: the summary, and then a table for each row. */
  public static String all(Results results) {
    StringBuilder text = new StringBuilder("Measured on %s, with %s.\nThe versions are %s.\n\n%s"
        .formatted(
            distinct(results, sitting -> Stream.of(sitting.date())),
            distinct(results, sitting -> Stream.of(sitting.machine())),
            distinct(
                results, sitting -> sitting.contenders().values().stream().map(Series::version)),
            Summary.table(results)));
    results.rows().keySet().stream()
        .sorted()
        .forEach(row ->
            text.append('\n').append(of(row, requireNonNull(results.rows().get(row)))));
    return text.toString();
  }

  /** Returns the heading and the table of one row. */
  public static String of(Row row, Results.Sitting sitting) {
    List<List<String>> lines = new ArrayList<>();
    List<String> notes = new ArrayList<>();
    sitting.contenders().forEach((name, series) -> {
      lines.add(List.of(
          name,
          Figures.number(series.median(Run::opsPerSecond)),
          series.runs().stream()
              .map(run -> Figures.number(run.opsPerSecond()))
              .collect(Collectors.joining("; ")),
          Figures.number(series.median(Run::p50Millis)),
          Figures.number(series.median(Run::p99Millis)),
          cpu(series),
          Figures.number((double) series.peakMegabytes(""))));
      long view = series.runs().get(series.runs().size() - 1).view();
      if (view > 0) {
        notes.add(" View changes took " + name + " to view " + view + ".");
      }
    });
    return "#### %s%s\n\n%s%s\n\n%s"
        .formatted(
            Character.toUpperCase(row.title().charAt(0)),
            row.title().substring(1),
            sitting.method(),
            String.join("", notes),
            markdown(
                List.of(
                    "contender",
                    "operations a second",
                    "each run",
                    "p50 in ms",
                    "p99 in ms",
                    "µs of CPU for an operation",
                    "peak MB of a server"),
                lines));
  }

  /**
   * Returns the CPU time of each process, with those of one kind together: {@code replica 9 / 7 /
   * 7; load 3}.
   */
  private static String cpu(Series series) {
    Map<String, List<String>> kinds = new LinkedHashMap<>();
    for (String process : series.runs().get(0).cpuMicrosPerOp().keySet()) {
      kinds
          .computeIfAbsent(process.replaceFirst("-\\d+$", ""), kind -> new ArrayList<>())
          .add(Figures.number(
              series.median(run -> run.cpuMicrosPerOp().getOrDefault(process, Double.NaN))));
    }
    return kinds.entrySet().stream()
        .map(kind -> kind.getKey() + " " + String.join(" / ", kind.getValue()))
        .collect(Collectors.joining("; "));
  }

  /** Lists the different values that the rows have: {@code a, b and c}. */
  private static String distinct(
      Results results, Function<Results.Sitting, Stream<String>> values) {
    List<String> all =
        results.rows().values().stream().flatMap(values).distinct().sorted().toList();
    int last = all.size() - 1;
    return last == 0
        ? all.get(0)
        : String.join(", ", all.subList(0, last)) + " and " + all.get(last);
  }

  static String markdown(List<String> header, List<List<String>> lines) {
    return line(header) + "|---".repeat(header.size()) + "|\n"
        + lines.stream().map(Tables::line).collect(Collectors.joining());
  }

  private static String line(List<String> cells) {
    return "| " + String.join(" | ", cells) + " |\n";
  }
}
