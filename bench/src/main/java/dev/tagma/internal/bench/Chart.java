package dev.tagma.internal.bench;

import dev.tagma.internal.util.Text;
import java.math.BigDecimal;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;

/**
 * Latency against throughput, as SVG: a colour for each protocol, solid for p50 and dashed for p99.
 */
public final class Chart {
  private static final int LEFT = 64;
  private static final int RIGHT = 620;
  private static final int TOP = 20;
  private static final int BOTTOM = 340;

  /** Okabe and Ito's, which the colour-blind can tell apart. */
  private static final List<String> COLOURS =
      List.of("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#555555");

  private final StringBuilder svg = new StringBuilder();
  private final double step;
  private final double fastest;
  private final int lowestDecade;
  private final int highestDecade;

  private Chart(List<Load.Interval> all) {
    double most = all.stream().mapToDouble(Load.Interval::opsPerSecond).max().orElseThrow();
    double unit = Math.pow(10, Math.floor(Math.log10(Math.max(most / 6, 1))));
    step = DoubleStream.of(1, 2, 5, 10)
        .map(times -> times * unit)
        .filter(each -> most / each <= 6)
        .findFirst()
        .orElse(10 * unit);
    fastest = Math.ceil(most / step) * step;
    lowestDecade = (int)
        Math.floor(decade(all.stream().mapToLong(Load.Interval::p50Micros).min().orElseThrow()));
    highestDecade = (int) Math.floor(
            decade(all.stream().mapToLong(Load.Interval::p99Micros).max().orElseThrow()))
        + 1;
  }

  /** Draws at least one measurement. A protocol's are joined in the order given. */
  public static String svg(List<Measurement> measurements) {
    Chart chart = new Chart(measurements.stream().map(Measurement::calls).toList());
    chart.add(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 760 390' font-family='sans-serif' font-size='13'>");
    chart.add(
        "<title>Latency against throughput</title><rect width='760' height='390' fill='white'/>");
    chart.drawAxes();
    List<String> protocols =
        measurements.stream().map(Measurement::protocol).distinct().toList();
    for (int i = 0; i < protocols.size(); i++) {
      String protocol = protocols.get(i);
      chart.drawProtocol(
          i,
          protocol,
          measurements.stream()
              .filter(each -> each.protocol().equals(protocol))
              .map(Measurement::calls)
              .toList());
    }
    chart.add(
        "<text x='%d' y='%d'>solid: p50</text><text x='%1$d' y='%d'>dashed: p99</text></svg>",
        RIGHT + 24, BOTTOM - 20, BOTTOM);
    return chart.svg.toString();
  }

  private void drawAxes() {
    for (int tick = 0; tick * step <= fastest; tick++) {
      add(
          "<path d='M%.1f %dV%d' stroke='#ddd'/><text x='%1$.1f' y='%d' text-anchor='middle'>%,.0f</text>",
          x(tick * step), TOP, BOTTOM, BOTTOM + 18, tick * step);
    }
    for (int decade = lowestDecade; decade <= highestDecade; decade++) {
      add(
          "<path d='M%d %.1fH%d' stroke='#ddd'/><text x='%d' y='%2$.1f' dy='4' text-anchor='end'>%s</text>",
          LEFT,
          y(decade),
          RIGHT,
          LEFT - 8,
          BigDecimal.ONE.movePointRight(decade - 3).toPlainString());
    }
    add(
        "<text x='%d' y='%d' text-anchor='middle'>operations a second</text>",
        (LEFT + RIGHT) / 2, BOTTOM + 40);
    add(
        "<text transform='translate(16 %d) rotate(-90)' text-anchor='middle'>latency in ms</text>",
        (TOP + BOTTOM) / 2);
  }

  private void drawProtocol(int index, String protocol, List<Load.Interval> runs) {
    String colour = COLOURS.get(index % COLOURS.size());
    add(
        "<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>",
        points(runs, Load.Interval::p50Micros), colour);
    add(
        "<polyline points='%s' fill='none' stroke='%s' stroke-dasharray='4 4'/>",
        points(runs, Load.Interval::p99Micros), colour);
    runs.forEach(run -> add(
        "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>",
        x(run.opsPerSecond()), y(decade(run.p50Micros())), colour));
    add(
        "<text x='%d' y='%d' fill='%s' font-weight='bold'>%s</text>",
        RIGHT + 24, TOP + 12 + 20 * index, colour, Text.html(protocol));
  }

  private String points(List<Load.Interval> runs, ToLongFunction<Load.Interval> micros) {
    return runs.stream()
        .map(run -> String.format(
            Locale.ROOT, "%.1f,%.1f", x(run.opsPerSecond()), y(decade(micros.applyAsLong(run)))))
        .collect(Collectors.joining(" "));
  }

  private double x(double perSecond) {
    return LEFT + (RIGHT - LEFT) * perSecond / fastest;
  }

  private double y(double decade) {
    return BOTTOM - (BOTTOM - TOP) * (decade - lowestDecade) / (highestDecade - lowestDecade);
  }

  private static double decade(long micros) {
    return Math.log10((double) Math.max(1, micros));
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
  private void add(String format, Object... values) {
    svg.append(String.format(Locale.ROOT, format, values)).append('\n');
  }
}
