package dev.tagma.internal.cli.sim;

import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.option.ProtocolOption;
import dev.tagma.internal.cli.output.ExitStatus;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.sim.LatencyMeasurement;
import dev.tagma.internal.sim.SeedRunner;
import dev.tagma.internal.sim.SeededRun;
import dev.tagma.internal.sim.protocol.RunMode;
import dev.tagma.internal.sim.trace.Trace;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/**
 * The {@code tagma sim} command, which runs the simulator on a range of seeds, draws the run of one
 * seed, or prints simulated latencies.
 */
@Command(
    name = "sim",
    description =
        "Runs the simulator: a whole cluster, with faults and Byzantine replicas, for each seed.")
public final class SimCommand implements Callable<Integer> {
  private static final Pattern SEEDS = Pattern.compile("(\\d{1,18})(?:\\.\\.(\\d{1,18}))?");

  @Mixin
  private ProtocolOption protocol = new ProtocolOption();

  @Option(
      names = "--f",
      paramLabel = "F",
      description = "How many replicas may be faulty (default: 1).")
  private int f = 1;

  @Option(
      names = "--seeds",
      paramLabel = "A..B",
      description = "The first and the last seed, or one seed.")
  private @Nullable String seeds;

  @Option(
      names = "--link-millis",
      split = ",",
      paramLabel = "MS",
      description =
          "In place of seeds, prints the latency of calls where every link has each of these one-way delays.")
  private List<Integer> linkMillis = new ArrayList<>();

  @Option(
      names = "--epochs",
      description =
          "Has admins change the keys, the members, f and the protocol during each run. Most runs have three admins, of which one is Byzantine.")
  private boolean epochs;

  @Option(
      names = "--recoveries",
      description =
          "Has watchdogs recover the replicas during each run, while other replicas become faulty in their place.")
  private boolean recoveries;

  @Option(
      names = "--sustained",
      description =
          "Has one faulty replica or client go on for minutes, and requires calls to complete in time.")
  private boolean sustained;

  @Option(
      names = "--trace",
      paramLabel = "FILE.html",
      description = "Draws the run of one seed as a sequence diagram.")
  private @Nullable Path trace;

  @Override
  public Integer call() throws IOException {
    OptionValues.requireInRange("--f", f, 1, Limits.FAULTS);
    // Turn logging off, because the simulated replicas' warnings are only the expected effects of
    // the injected faults.
    System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "off");
    ConfigException.require(
        (seeds == null) != linkMillis.isEmpty(), "give either --seeds or --link-millis");
    return seeds == null ? printLatencies() : run(seeds);
  }

  private int printLatencies() {
    ConfigException.require(
        mode() == RunMode.PLAIN && trace == null,
        "--epochs, --recoveries, --sustained and --trace are for --seeds");
    linkMillis.forEach(millis -> OptionValues.requireInRange("--link-millis", millis, 0, 200));
    System.out.println("link ms   write ms   read ms   with f backups down: write ms   read ms");
    for (int millis : linkMillis) {
      LatencyMeasurement.Latency allUp = LatencyMeasurement.measure(protocol.kind, f, 0, millis);
      LatencyMeasurement.Latency backupsDown =
          LatencyMeasurement.measure(protocol.kind, f, f, millis);
      System.out.printf(
          Locale.ROOT,
          "%7d %10.1f %9.1f %31.1f %9.1f%n",
          millis,
          allUp.writeMillis(),
          allUp.readMillis(),
          backupsDown.writeMillis(),
          backupsDown.readMillis());
    }
    return 0;
  }

  private int run(String seeds) throws IOException {
    Matcher range = SEEDS.matcher(seeds.strip());
    if (!range.matches()) {
      throw new ConfigException(
          "--seeds must be like 1..100, or one number, not '" + Text.printable(seeds) + "'");
    }
    long first = Long.parseLong(range.group(1));
    long last = range.group(2) == null ? first : Long.parseLong(range.group(2));
    if (last < first) {
      throw new ConfigException(
          "--seeds must begin with the lower seed, as in " + last + ".." + first);
    }
    if (trace == null) {
      return report(SeedRunner.run(protocol.kind, f, first, last, mode()));
    }
    if (first != last) {
      throw new ConfigException("--trace draws one seed; give --seeds " + first);
    }
    return writeTrace(first, trace);
  }

  private RunMode mode() {
    ConfigException.require(
        Collections.frequency(List.of(epochs, recoveries, sustained), true) <= 1,
        "give only one of --epochs, --recoveries and --sustained");
    if (sustained) {
      return RunMode.SUSTAINED;
    }
    return epochs ? RunMode.EPOCHS : recoveries ? RunMode.RECOVERIES : RunMode.PLAIN;
  }

  private int report(SeedRunner results) {
    if (!results.failures().isEmpty()) {
      results.failures().forEach(failure -> System.out.println(failure.getMessage()));
      System.err.println(
          "tagma: to see what happened, run one of these seeds with --trace FILE.html");
      return ExitStatus.FAILED;
    }
    System.out.printf(
        Locale.ROOT,
        "%s with f=%s kept every property on %,d seed%s, with %,d commands. Runs with:%n",
        EnumNames.of(protocol.kind),
        f,
        results.runs(),
        results.runs() == 1 ? "" : "s",
        results.commands());
    results
        .coverage()
        .forEach((event, runs) -> System.out.printf(
            Locale.ROOT,
            "  %-30s %,9d  %3.0f%%%n",
            EnumNames.of(event).replace('-', ' '),
            runs,
            100.0 * runs / results.runs()));
    for (int down : List.of(0, f)) {
      List<Long> delays = LatencyMeasurement.countMessageDelays(protocol.kind, f, down);
      System.out.printf(
          "With %s of the backups down, a write takes %s one-way delays and a read %s.%n",
          down == 0 ? "none" : down, delays.get(0), delays.get(1));
    }
    return 0;
  }

  private int writeTrace(long seed, Path file) throws IOException {
    SeededRun run = SeededRun.of(protocol.kind, f, seed, mode());
    Trace recording = run.trace();
    String title = "%s with f=%s, seed %s".formatted(EnumNames.of(protocol.kind), f, seed);
    String verdict = "Every property holds.";
    int status = 0;
    try {
      run.run();
    } catch (AssertionError failure) {
      verdict = String.valueOf(failure.getMessage());
      status = ExitStatus.FAILED;
    }
    System.out.println(verdict);
    Files.writeString(file, recording.html(title, verdict));
    return status;
  }
}
