package dev.tagma.internal.compare;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.compare.contender.BftSmart;
import dev.tagma.internal.compare.contender.EarlierTagma;
import dev.tagma.internal.compare.contender.Programs;
import dev.tagma.internal.compare.contender.Workspace;
import dev.tagma.internal.compare.report.Docs;
import dev.tagma.internal.compare.report.Names;
import dev.tagma.internal.compare.report.Results;
import dev.tagma.internal.compare.report.Row;
import dev.tagma.internal.compare.report.Tables;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The command {@code bench/compare/run}. docs/reference/performance.md describes its method. */
@Command(
    name = "bench/compare/run",
    description =
        "Compares this checkout with etcd, Redis, BFT-SMaRt and an earlier release, on loopback.",
    footer = "With --no-build as the first argument, it does not build the checkout first.",
    sortOptions = false)
public final class CompareCommand implements Callable<Integer> {
  private static final int DEFAULT_WARM_UP_SECONDS = 30;
  private static final int DEFAULT_SECONDS = 5;
  private static final int DEFAULT_RUNS = 3;

  private static volatile boolean isShuttingDown;

  @Option(
      names = "--rows",
      split = ",",
      paramLabel = "ROW",
      description =
          "Any of writes, reads, ycsb, callers, one-caller, empty, sessions and queue (the default is all these), empty-callers and large.")
  private List<String> rowNames = new ArrayList<>();

  @Option(
      names = "--protocols",
      split = ",",
      paramLabel = "P",
      description = "minbft, zyzzyva or both (the default).")
  private List<String> protocolNames = new ArrayList<>();

  @Option(
      names = "--bft-smart",
      paramLabel = "DIR",
      description = "A checkout of BFT-SMaRt, in which './gradlew installDist' has run.")
  private @Nullable Path bftSmart;

  @Option(
      names = "--earlier",
      paramLabel = "DIR",
      description = "An installation of an earlier release, with bin/tagma in it.")
  private @Nullable Path earlier;

  @Option(
      names = "--warmup",
      paramLabel = "S",
      description = "How long each contender runs before it is measured (default: 30).")
  private int warmUp = DEFAULT_WARM_UP_SECONDS;

  @Option(
      names = "--seconds",
      paramLabel = "S",
      description = "How long each run lasts (default: 5).")
  private int seconds = DEFAULT_SECONDS;

  @Option(
      names = "--runs",
      paramLabel = "N",
      description = "How often each contender runs (default: 3).")
  private int runs = DEFAULT_RUNS;

  @Option(
      names = "--smoke",
      description =
          "Only tests this command, with one run of a second and a hundredth of the sizes.")
  private boolean smoke;

  @Option(
      names = "--publish",
      description =
          "Replaces these rows in docs/reference/comparison.json, and writes the README's and the docs' tables and the plot from that file.")
  private boolean publish;

  @Option(
      names = "--no-measure",
      description = "Shows the runs that are kept, or with --publish writes the docs from them.")
  private boolean skipsMeasuring;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      description = "Shows this help.")
  boolean help;

  private final Docs docs = new Docs(Path.of(
      requireNonNull(System.getProperty("tagma.checkout"), "run this through bench/compare/run")));

  public static void main(String[] arguments) {
    Runtime.getRuntime().addShutdownHook(new Thread(() -> isShuttingDown = true));
    System.exit(new CommandLine(new CompareCommand())
        .setExecutionExceptionHandler((error, line, parsed) -> {
          report(error);
          return error instanceof ConfigException ? ExitStatus.USAGE_ERROR : ExitStatus.FAILED;
        })
        .execute(arguments));
  }

  private static void report(Exception error) {
    if (isShuttingDown) {
      // Ctrl-C has ended the processes, which has caused this error.
      return;
    }
    if (error instanceof ConfigException || error instanceof FatalException) {
      System.err.println("compare: " + error.getMessage());
    } else {
      error.printStackTrace(System.err);
    }
  }

  @Override
  public Integer call() throws IOException, InterruptedException {
    Path file =
        publish ? docs.rawRuns() : docs.checkout().resolve("bench/compare/target/comparison.json");
    // Only published rows accumulate. Others may be trials, which should not be mixed.
    Results results = publish || skipsMeasuring ? Results.read(file) : Results.NONE;
    if (publish) {
      docs.checkMarkers();
    }
    List<Row> failed = new ArrayList<>();
    if (skipsMeasuring) {
      ConfigException.require(
          !results.rows().isEmpty(), file + " holds no runs; leave out --no-measure");
    } else {
      results = measure(results, file, failed);
    }
    if (!results.rows().isEmpty()) {
      System.out.print(Tables.all(results));
      System.err.println("The raw runs are in " + file + ".");
    }
    if (publish) {
      writeDocs(results);
    }
    if (!failed.isEmpty()) {
      throw new FatalException("these rows have failed: " + names(failed));
    }
    return 0;
  }

  /**
   * Measures the chosen rows, and saves the file after each. A row that fails does not end the
   * rest.
   */
  private Results measure(Results kept, Path file, List<Row> failed)
      throws IOException, InterruptedException {
    List<Row> rows = rowNames.isEmpty()
        ? Row.DEFAULT
        : rowNames.stream()
            .map(name -> EnumNames.choose(Row.class, name.strip()))
            .distinct()
            .toList();
    List<ProtocolKind> protocols = protocols();
    Timing timing = timing();
    Peers peers = new Peers(
        Programs.isOnPath("etcd"),
        Programs.isOnPath("redis-server"),
        Optional.ofNullable(bftSmart).map(Path::toAbsolutePath).map(BftSmart::new),
        Optional.ofNullable(earlier).map(Path::toAbsolutePath).map(EarlierTagma::new));
    List<String> missing = peers.missingFor(rows);
    if (publish) {
      checkPublishable(protocols, missing);
    }
    missing.forEach(advice -> System.err.println("compare: warning: " + advice));

    Results results = kept;
    for (Row row : rows) {
      System.err.println(EnumNames.of(row) + ": " + row.title());
      long start = System.nanoTime();
      try (Workspace workspace = new Workspace()) {
        RowMeasurement measurement = new RowMeasurement(workspace, peers, protocols, timing);
        String method = measurement.measure(row)
            + (smoke ? " This is a smoke test, whose figures mean nothing." : "");
        results = results.with(
            row,
            new Results.Sitting(
                LocalDate.now(ZoneOffset.UTC).toString(), machine(), method, measurement.series()));
      } catch (IOException | RuntimeException e) {
        if (isShuttingDown) {
          throw e;
        }
        report(e);
        failed.add(row);
        continue;
      }
      results.write(file);
      System.err.println(EnumNames.of(row) + " took "
          + Duration.ofNanos(System.nanoTime() - start).toSeconds() + " s");
    }
    return results;
  }

  private List<ProtocolKind> protocols() {
    List<String> names = protocolNames.isEmpty() ? Names.PROTOCOLS : protocolNames;
    ConfigException.require(
        Names.PROTOCOLS.containsAll(names),
        "--protocols takes minbft, zyzzyva or both; 'tagma bench' measures the others");
    return names.stream()
        .distinct()
        .map(name -> EnumNames.choose(ProtocolKind.class, name))
        .toList();
  }

  private Timing timing() {
    return smoke
        ? new Timing(Duration.ofSeconds(1), Duration.ofSeconds(1), 1, true)
        : new Timing(
            Duration.ofSeconds(OptionValues.requireInRange("--warmup", warmUp, 1, 600)),
            Duration.ofSeconds(OptionValues.requireInRange("--seconds", seconds, 1, 300)),
            OptionValues.requireInRange("--runs", runs, 1, 15),
            false);
  }

  /**
   * Throws, before anything is measured, if the figures would not be what the docs say they are.
   */
  private void checkPublishable(List<ProtocolKind> protocols, List<String> missing)
      throws IOException {
    ConfigException.require(
        !smoke && runs >= DEFAULT_RUNS && protocols.size() == Names.PROTOCOLS.size(),
        "--publish needs both protocols and at least 3 runs, and cannot go with --smoke");
    ConfigException.require(
        missing.isEmpty(),
        "--publish needs every contender, but " + String.join(". Also, ", missing));
    ConfigException.require(
        Objects.toString(System.getenv("TAGMA_OPTS"), "").isBlank(),
        "--publish needs the default settings; unset TAGMA_OPTS");
    ConfigException.require(
        !fileSystem().equals("tmpfs"),
        "the temporary folder is in memory, where fsync costs nothing; set JDK_JAVA_OPTIONS=-Djava.io.tmpdir=DIR to a folder on a disk");
  }

  private void writeDocs(Results results) throws IOException {
    List<Row> missing = Docs.missingRows(results);
    if (missing.isEmpty()) {
      docs.write(results);
      System.err.println("The README, the performance page and the plot show these runs now.");
    } else {
      System.err.println(
          "The docs stay as they are until these rows are published too: " + names(missing));
    }
  }

  private static String names(List<Row> rows) {
    return rows.stream().map(EnumNames::of).collect(Collectors.joining(","));
  }

  private static String machine() throws IOException {
    String model = Files.readAllLines(Path.of("/proc/cpuinfo")).stream()
        .filter(line -> line.startsWith("model name"))
        .map(line -> line.substring(line.indexOf(':') + 1).strip())
        .findFirst()
        .orElse(System.getProperty("os.arch"));
    return "%s cores (%s), %s and JDK %s"
        .formatted(
            Runtime.getRuntime().availableProcessors(),
            model,
            fileSystem(),
            Runtime.version().feature());
  }

  private static String fileSystem() throws IOException {
    return Files.getFileStore(Path.of(System.getProperty("java.io.tmpdir"))).type();
  }
}
