package dev.tagma.internal.compare.report;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.tagma.internal.bench.CallStats;
import dev.tagma.internal.error.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DocsTest {
  private static final Docs CHECKOUT = new Docs(Path.of("../.."));
  private static final String PAGE =
      "before\n" + Docs.BEGIN + "\nold figures\n" + Docs.END + "\nafter\n";

  @TempDir
  Path folder;

  private Docs docs;

  @BeforeEach
  void writePages() throws IOException {
    docs = new Docs(folder);
    Files.createDirectories(folder.resolve("docs/reference"));
    Files.writeString(folder.resolve(Docs.README), PAGE);
    Files.writeString(folder.resolve(Docs.PAGE), PAGE.replace("\n", "\r\n"));
  }

  @Test
  void theCheckoutShowsExactlyItsRawRuns() throws IOException {
    CHECKOUT.checkMarkers();
    Results published = Results.read(CHECKOUT.rawRuns());
    assumeTrue(Docs.missingRows(published).isEmpty(), "no comparison has been published");

    CHECKOUT
        .contents(published)
        .forEach((file, text) -> assertThat(file)
            .as("%s, which 'bench/compare/run --no-measure --publish' writes", file)
            .hasContent(text));
  }

  @Test
  void onlyTheLinesBetweenTheMarkersAreReplacedAndTheSameRunsGiveTheSamePages() throws Exception {
    headlineRows().write(docs.rawRuns());
    docs.write(Results.read(docs.rawRuns()));
    String readme = Files.readString(folder.resolve(Docs.README));
    docs.write(Results.read(docs.rawRuns()));

    assertThat(Files.readString(folder.resolve(Docs.README)))
        .isEqualTo(readme)
        .startsWith("before\n" + Docs.BEGIN)
        .endsWith(Docs.END + "\nafter\n")
        .contains(
            "| random writes, 800 outstanding | operations a second | 42,300 | 29,000 | 10,000 |  |")
        .doesNotContain("old figures");
    assertThat(Files.readString(folder.resolve(Docs.PAGE)))
        .contains("42,300")
        .doesNotContainPattern("[^\r]\n");
    assertThat(DocumentBuilderFactory.newInstance()
            .newDocumentBuilder()
            .parse(folder.resolve("docs/reference/comparison.svg").toFile())
            .getDocumentElement()
            .getTextContent())
        .contains("42,300", "etcd");
  }

  @Test
  void aPageWithoutItsMarkersIsRefusedAndNothingIsWritten() throws IOException {
    Files.writeString(folder.resolve(Docs.PAGE), PAGE.replace(Docs.END, ""));

    assertThatThrownBy(() -> docs.write(headlineRows()))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining(Docs.PAGE);
    assertThat(folder.resolve(Docs.README)).hasContent(PAGE);
  }

  @Test
  void aDamagedFileOfRunsIsRefused() throws IOException {
    Files.writeString(docs.rawRuns(), "{\"rows\": {\"WRITES\": {}}}");

    assertThatThrownBy(() -> Results.read(docs.rawRuns()))
        .hasMessageContaining("is not a file of runs");
  }

  @Test
  void theSummaryDividesMediansAndMarksAMissedTarget() {
    assertThat(Summary.table(headlineRows()))
        .contains("| random writes, against etcd | 4.23x | 2.9x, missed | at least 4x and 3x |")
        .contains("| random writes, against one Redis | 21% | 14%, missed |")
        .doesNotContain("YCSB");
  }

  @Test
  void thePrimaryIsThatOfTheViewAndPaysForItsDaemon() {
    Run inView1 = run(
        1,
        Map.of("replica-0", 9.0, "replica-1", 2.0, "usig-0", 9.0, "usig-1", 1.0, "load", 9.0),
        1);
    Results results = Results.NONE.with(
        Row.EMPTY,
        sitting(Map.of(Names.MINBFT, series(List.of(inView1)), Names.UNREPLICATED, costs(2))));

    assertThat(Tables.all(results)).contains("against `none` | 1.5x |", "took minbft to view 1");
  }

  @Test
  void compilingInTheFirstRunsDoesNotHideARisingCost() {
    Results results = Results.NONE.with(
        Row.QUEUE,
        sitting(Map.of(
            Names.MINBFT + Names.AT_FIRST,
            costs(40, 30, 10),
            Names.MINBFT + Names.LATER,
            costs(19, 20, 90))));

    assertThat(Summary.table(results)).contains("against at first | 2x, missed |");
  }

  private static Results headlineRows() {
    Results results = Results.NONE;
    for (Row row : Tables.HEADLINE_ROWS) {
      results = results.with(
          row,
          sitting(Map.of(
              Names.MINBFT, rates(90_000, 1_000, 42_310),
              Names.ZYZZYVA, rates(29_000),
              Names.ETCD, rates(9_000, 11_000),
              Names.REDIS, rates(200_000))));
    }
    return results;
  }

  private static Results.Sitting sitting(Map<String, Series> contenders) {
    return new Results.Sitting("2027-01-01", "2 cores", "3 runs.", contenders);
  }

  private static Series rates(double... rates) {
    return series(DoubleStream.of(rates)
        .mapToObj(rate -> run(rate, Map.of("replica-0", 1.0), 0))
        .toList());
  }

  private static Series costs(double... micros) {
    return series(DoubleStream.of(micros)
        .mapToObj(cost -> run(1, Map.of("replica-0", cost), 0))
        .toList());
  }

  private static Series series(List<Run> runs) {
    return new Series("version 1", List.of(), runs, List.of());
  }

  private static Run run(double rate, Map<String, Double> cpu, long view) {
    return new Run(
        new CallStats(100, rate, 1_000, 2_000, 3_000), cpu, Map.of("replica-0", 300L), view, 0);
  }
}
