package dev.tagma.internal.bench;

import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** A self-contained HTML page of benchmark results, with a chart and a table. */
public final class HtmlReport {
  private HtmlReport() {}

  /**
   * Returns the HTML page.
   *
   * @param command the command line that produced the measurements, which the page shows
   */
  public static String html(String command, List<BenchResult> measurements) {
    return """
        <!doctype html>
        <html lang="en">
        <meta charset="utf-8">
        <title>Tagma benchmark</title>
        <style>
        body { font: 15px sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
        td, th { padding: .2em .7em; text-align: right; border-bottom: 1px solid #ddd }
        table { border-collapse: collapse }
        </style>
        <h1>Tagma benchmark</h1>
        <p><code>%s</code></p>
        <p>The clients, and any cluster that the command started, ran on one machine with %s cores and Java %s. In an open loop, a call's latency counts from when it was due.</p>
        %s<table>
        <tr><th>protocol<th>offered a second<th>done a second<th>p50 ms<th>p99 ms<th>longest ms<th>view changes<th>µs of CPU an operation
        %s</table>
        </html>
        """.formatted(
            Text.html(command),
            Runtime.getRuntime().availableProcessors(),
            Runtime.version().feature(),
            LatencyChart.svg(measurements),
            measurements.stream().map(HtmlReport::row).collect(Collectors.joining()));
  }

  private static String row(BenchResult run) {
    return String.format(
        Locale.ROOT,
        "<tr><td>%s<td>%s<td>%,.0f<td>%.2f<td>%.2f<td>%.2f<td>%s<td>%s%n",
        Text.html(run.protocol()),
        run.offeredPerSecond().isPresent()
            ? String.format(Locale.ROOT, "%,.0f", run.offeredPerSecond().getAsDouble())
            : "closed loop",
        run.calls().opsPerSecond(),
        run.calls().p50Micros() / 1000.0,
        run.calls().p99Micros() / 1000.0,
        run.calls().maxMicros() / 1000.0,
        run.viewChanges(),
        run.processes().keySet().stream()
            .map(name -> Text.html(name) + ": " + run.cpuMicrosPerOp(name))
            .collect(Collectors.joining(", ")));
  }
}
