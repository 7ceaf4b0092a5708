package dev.tagma.internal.bench;

import dev.tagma.internal.util.Text;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** Measurements as a page that needs no other file. */
public final class Report {
  private Report() {}

  /** Returns the page, given the command that made the measurements. */
  public static String html(String command, List<Measurement> measurements) {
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
        <p>All processes ran on one machine, with %s cores and Java %s. In an open loop, a call's latency counts from when it was due.</p>
        %s<table>
        <tr><th>protocol<th>offered a second<th>done a second<th>p50 ms<th>p99 ms<th>longest ms<th>view changes<th>µs of CPU an operation
        %s</table>
        </html>
        """.formatted(
            Text.html(command),
            Runtime.getRuntime().availableProcessors(),
            Runtime.version().feature(),
            Chart.svg(measurements),
            measurements.stream().map(Report::row).collect(Collectors.joining()));
  }

  private static String row(Measurement run) {
    return String.format(
        Locale.ROOT,
        "<tr><td>%s<td>%s<td>%,.0f<td>%.2f<td>%.2f<td>%.2f<td>%s<td>%s%n",
        Text.html(run.protocol()),
        run.offered().isPresent()
            ? String.format(Locale.ROOT, "%,.0f", run.offered().getAsDouble())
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
