package dev.tagma.internal.compare.report;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * The files of a checkout that show the comparison. In each page, the lines between {@link #BEGIN}
 * and {@link #END} are written from the raw runs.
 */
public record Docs(Path checkout) {
  static final String BEGIN = "<!-- bench/compare/run writes the lines from here -->";
  static final String END = "<!-- to here. -->";

  static final String README = "README.md";
  static final String PAGE = "docs/reference/performance.md";
  private static final String PLOT_NAME = "comparison.svg";
  private static final String PLOT = "docs/reference/" + PLOT_NAME;

  /** Returns the file of the raw runs that the pages show. */
  public Path rawRuns() {
    return checkout.resolve("docs/reference/comparison.json");
  }

  /** Returns the rows that must be measured before the pages can be written. */
  public static List<Row> missingRows(Results results) {
    return Tables.HEADLINE_ROWS.stream()
        .filter(row -> !results.rows().containsKey(row))
        .toList();
  }

  /** Throws if a page has lost its markers. */
  public void checkMarkers() throws IOException {
    replaced(README, "");
    replaced(PAGE, "");
  }

  public void write(Results results) throws IOException {
    for (Map.Entry<Path, String> file : contents(results).entrySet()) {
      Folders.replace(file.getKey(), file.getValue().getBytes(UTF_8));
    }
  }

  /** Returns what each file should hold. */
  Map<Path, String> contents(Results results) throws IOException {
    return Map.of(
        checkout.resolve(README),
        replaced(README, Tables.headline(results, PLOT)),
        checkout.resolve(PAGE),
        replaced(
            PAGE,
            "![Tagma beside etcd and BFT-SMaRt](" + PLOT_NAME + ")\n\n" + Tables.all(results)),
        checkout.resolve(PLOT),
        BarChart.svg(results));
  }

  private String replaced(String page, String lines) throws IOException {
    String text = Files.readString(checkout.resolve(page));
    int begin = text.indexOf(BEGIN);
    int end = text.indexOf(END);
    ConfigException.require(
        begin >= 0
            && begin < end
            && begin == text.lastIndexOf(BEGIN)
            && end == text.lastIndexOf(END),
        page + " must have the line '" + BEGIN + "' once, and after it the line '" + END
            + "' once");
    String block = "\n\n" + lines + "\n";
    return text.substring(0, begin + BEGIN.length())
        + (text.contains("\r\n") ? block.replace("\n", "\r\n") : block)
        + text.substring(end);
  }
}
