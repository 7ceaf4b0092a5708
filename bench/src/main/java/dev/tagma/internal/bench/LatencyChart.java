package dev.tagma.internal.bench;

import dev.tagma.internal.text.Text;
import java.math.BigDecimal;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;

/**
 * An SVG chart of latency against throughput. Each protocol has its own colour, with a solid line
 * for the p50 latency and a dashed line for p99. The latency axis is logarithmic.
 */
public final class LatencyChart {
  private static final int LEFT = 64;
  private static final int RIGHT = 620;
  private static final int TOP = 20;
  private static final int BOTTOM = 340;

  /** Colours based on Okabe and Ito's palette, which colour-blind readers can tell apart. */
  private static final List<String> COLOURS =
      List.of("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555");

  private final StringBuilder svg = new StringBuilder();
  /** The distance between two ticks of the throughput axis, in operations a second. */
  private final double tickStep;
  /** The end of the throughput axis: the highest measured throughput, rounded up to a tick. */
  private final double axisMaxThroughput;
  /** The start of the latency axis, as a power of ten of microseconds. For example, 3 is 1 ms. */
  private final int lowestDecade;

  private final int highestDecade;

  private LatencyChart(List<CallStats> all) {
    double maxThroughput =
        all.stream().mapToDouble(CallStats::opsPerSecond).max().orElseThrow();
    double unit = Math.pow(10, Math.floor(Math.log10(Math.max(maxThroughput / 6, 1))));
    tickStep = DoubleStream.of(1, 2, 5, 10)
        .map(times -> times * unit)
        .filter(each -> maxThroughput / each <= 6)
        .findFirst()
        .orElse(10 * unit);
    axisMaxThroughput = Math.ceil(maxThroughput / tickStep) * tickStep;
    lowestDecade = (int)
        Math.floor(decade(all.stream().mapToLong(CallStats::p50Micros).min().orElseThrow()));
    highestDecade = (int)
            Math.floor(decade(all.stream().mapToLong(CallStats::p99Micros).max().orElseThrow()))
        + 1;
  }

  /**
   * Returns the chart of one or more measurements. The points of each protocol are joined in the
   * order of the list.
   */
  public static String svg(List<BenchResult> measurements) {
    LatencyChart chart =
        new LatencyChart(measurements.stream().map(BenchResult::calls).toList());
    chart.appendLine(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 760 390' font-family='sans-serif' font-size='13'>");
    chart.appendLine(
        "<title>Latency against throughput</title><rect width='760' height='390' fill='white'/>");
    chart.drawAxes();
    List<String> protocols =
        measurements.stream().map(BenchResult::protocol).distinct().toList();
    for (int i = 0; i < protocols.size(); i++) {
      String protocol = protocols.get(i);
      chart.drawProtocol(
          i,
          protocol,
          measurements.stream()
              .filter(each -> each.protocol().equals(protocol))
              .map(BenchResult::calls)
              .toList());
    }
    chart.appendLine(
        "<text x='%d' y='%d'>solid: p50</text><text x='%1$d' y='%d'>dashed: p99</text></svg>",
        RIGHT + 24, BOTTOM - 20, BOTTOM);
    return chart.svg.toString();
  }

  private void drawAxes() {
    for (int tick = 0; tick * tickStep <= axisMaxThroughput; tick++) {
      appendLine(
          "<path d='M%.1f %dV%d' stroke='#ddd'/><text x='%1$.1f' y='%d' text-anchor='middle'>%,.0f</text>",
          x(tick * tickStep), TOP, BOTTOM, BOTTOM + 18, tick * tickStep);
    }
    for (int decade = lowestDecade; decade <= highestDecade; decade++) {
      appendLine(
          "<path d='M%d %.1fH%d' stroke='#ddd'/><text x='%d' y='%2$.1f' dy='4' text-anchor='end'>%s</text>",
          LEFT,
          y(decade),
          RIGHT,
          LEFT - 8,
          BigDecimal.ONE.movePointRight(decade - 3).toPlainString());
    }
    appendLine(
        "<text x='%d' y='%d' text-anchor='middle'>operations a second</text>",
        (LEFT + RIGHT) / 2, BOTTOM + 40);
    appendLine(
        "<text transform='translate(16 %d) rotate(-90)' text-anchor='middle'>latency in ms</text>",
        (TOP + BOTTOM) / 2);
  }

  private void drawProtocol(int index, String protocol, List<CallStats> runs) {
    String colour = COLOURS.get(index % COLOURS.size());
    appendLine(
        "<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>",
        points(runs, CallStats::p50Micros), colour);
    appendLine(
        "<polyline points='%s' fill='none' stroke='%s' stroke-dasharray='4 4'/>",
        points(runs, CallStats::p99Micros), colour);
    runs.forEach(run -> appendLine(
        "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>",
        x(run.opsPerSecond()), y(decade(run.p50Micros())), colour));
    appendLine(
        "<text x='%d' y='%d' fill='%s' font-weight='bold'>%s</text>",
        RIGHT + 24, TOP + 12 + 20 * index, colour, Text.html(protocol));
  }

  private String points(List<CallStats> runs, ToLongFunction<CallStats> micros) {
    return runs.stream()
        .map(run -> String.format(
            Locale.ROOT, "%.1f,%.1f", x(run.opsPerSecond()), y(decade(micros.applyAsLong(run)))))
        .collect(Collectors.joining(" "));
  }

  private double x(double perSecond) {
    return LEFT + (RIGHT - LEFT) * perSecond / axisMaxThroughput;
  }

  private double y(double decade) {
    return BOTTOM - (BOTTOM - TOP) * (decade - lowestDecade) / (highestDecade - lowestDecade);
  }

  /** Returns the base-10 logarithm of a latency, which is its position on the latency axis. */
  private static double decade(long micros) {
    return Math.log10((double) Math.max(1, micros));
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
  private void appendLine(String format, Object... values) {
    svg.append(String.format(Locale.ROOT, format, values)).append('\n');
  }
}
