package dev.tagma.internal.compare.report;

import dev.tagma.internal.text.Text;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** The plot: the README's figures as bars in SVG. Each row has its own scale, which starts at 0. */
final class BarChart {
  private static final int WIDTH = 760;
  private static final int LEFT = 130;
  private static final int LONGEST_BAR = 540;
  private static final int LINE = 22;

  /** From Okabe and Ito's palette, which colour-blind readers can tell apart. */
  private static final String TAGMA_COLOUR = "#0072b2";

  private static final String OTHER_COLOUR = "#e69f00";

  private BarChart() {}

  static String svg(Results results) {
    StringBuilder body = new StringBuilder();
    int y = 0;
    for (Row row : Tables.HEADLINE_ROWS) {
      Map<String, Double> figures = new LinkedHashMap<>();
      for (String name : Tables.HEADLINE_CONTENDERS) {
        results
            .series(row, name)
            .ifPresent(series -> figures.put(name, Tables.headlineFigure(row, series)));
      }
      double highest =
          figures.values().stream().mapToDouble(Double::doubleValue).max().orElseThrow();
      y += LINE + LINE / 2;
      body.append(String.format(
          Locale.ROOT,
          "<text x='10' y='%d' font-weight='bold'>%s: %s (%s is better)</text>\n",
          y,
          Text.html(row.title()),
          Tables.headlineUnit(row),
          row == Row.ONE_CALLER ? "shorter" : "longer"));
      for (Map.Entry<String, Double> figure : figures.entrySet()) {
        y += LINE;
        boolean isTagma = Names.PROTOCOLS.contains(figure.getKey());
        double length = LONGEST_BAR * figure.getValue() / highest;
        body.append(String.format(
            Locale.ROOT,
            "<text x='%d' y='%d' text-anchor='end'>%s</text><rect x='%d' y='%d' width='%.1f' height='16' fill='%s'/><text x='%.1f' y='%2$d'>%s</text>\n",
            LEFT - 8,
            y,
            (isTagma ? "Tagma, " : "") + figure.getKey(),
            LEFT,
            y - 13,
            length,
            isTagma ? TAGMA_COLOUR : OTHER_COLOUR,
            LEFT + length + 6,
            Figures.number(figure.getValue())));
      }
    }
    return String.format(Locale.ROOT, """
        <svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='13'>
        <title>Tagma beside etcd and BFT-SMaRt</title><rect width='%1$d' height='%2$d' fill='white'/>
        %s</svg>
        """, WIDTH, y + LINE, body);
  }
}
