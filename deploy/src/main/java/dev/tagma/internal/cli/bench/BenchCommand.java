package dev.tagma.internal.cli.bench;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.bench.BenchResult;
import dev.tagma.internal.bench.HtmlReport;
import dev.tagma.internal.bench.LatencyChart;
import dev.tagma.internal.bench.Workload;
import dev.tagma.internal.cli.launcher.TemporaryCluster;
import dev.tagma.internal.cli.option.DurabilityOption;
import dev.tagma.internal.cli.option.OptionValues;
import dev.tagma.internal.cli.option.ProtocolOption;
import dev.tagma.internal.cli.option.UsigOption;
import dev.tagma.internal.cli.output.JsonOutput;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.service.ServiceFactory;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.OptionalDouble;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/**
 * The {@code tagma bench} command, which measures throughput and latency. It starts a temporary
 * cluster for each protocol, or uses a cluster that is running.
 */
@Command(
    name = "bench",
    description =
        "Measures a cluster of its own, with a process for each replica on this machine, or a running cluster.")
public final class BenchCommand implements Callable<Integer> {
  private static final String UNREPLICATED = "none";
  private static final long MAX_OUTSTANDING = 1 << 20;
  private static final long MAX_OUTSTANDING_BYTES = 256 << 20;

  /**
   * The fixed rates at which {@code --report} measures latency, as fractions of the peak
   * throughput. The peak is measured first, with every client keeping {@code --window} calls
   * outstanding.
   */
  private static final List<Double> REPORT_RATE_FRACTIONS = List.of(0.02, 0.2, 0.4, 0.6, 0.8);

  /** The options that describe a new cluster, and so make no sense for a running one. */
  private static final List<String> NEW_CLUSTER_OPTIONS = List.of(
      "--protocol",
      "--f",
      "--dead-backup",
      "--durability",
      "--usig",
      "--service",
      "--service-jar",
      "--clients");

  @Spec
  private @Nullable CommandSpec spec;

  @Option(
      names = "--protocol",
      split = ",",
      paramLabel = "P",
      description = "One or more of " + ProtocolOption.CHOICES + ", or " + UNREPLICATED
          + " for one unreplicated server.")
  private List<String> protocols = new ArrayList<>();

  @Option(
      names = {"-c", "--client"},
      paramLabel = "DIR/client",
      description = "Measures the running cluster of this client, in place of a new one.")
  private @Nullable Path client;

  @Option(
      names = "--allow-writes",
      description = "Lets --commands or --ycsb change the data of a running cluster.")
  private boolean allowsWrites;

  @Option(
      names = "--f",
      paramLabel = "F",
      description = "How many replicas may be faulty (default: 1).")
  private int f = 1;

  @Option(names = "--dead-backup", description = "Kills the last replica first.")
  private boolean deadBackup;

  @Mixin
  private DurabilityOption durability = new DurabilityOption();

  @Mixin
  private UsigOption usig = new UsigOption();

  @Mixin
  private WorkloadOptions workloadOptions = new WorkloadOptions();

  @Option(
      names = "--clients",
      paramLabel = "N",
      description = "Clients, each with its own key and connections (default: 1).")
  private int clients = 1;

  @Option(
      names = "--window",
      paramLabel = "N",
      description = "Outstanding operations of each client (default: 4096).")
  private int window = 4096;

  @Option(
      names = "--rate",
      paramLabel = "N",
      description = "Makes this many calls a second in all, however many are outstanding.")
  private @Nullable Integer rate;

  @Option(
      names = "--warmup",
      paramLabel = "S",
      description = "How long to run before measuring (default: 10).")
  private int warmup = 10;

  @Option(names = "--seconds", paramLabel = "S", description = "How long to measure (default: 10).")
  private int seconds = 10;

  @Option(names = "--runs", paramLabel = "N", description = "How often to measure (default: 1).")
  private int runs = 1;

  @Option(names = "--json", description = "Prints each result as a line of JSON.")
  private boolean json;

  @Option(
      names = "--report",
      paramLabel = "FILE.html",
      description =
          "Also measures five lower rates, and writes a page that plots latency against throughput. FILE.svg is the plot alone.")
  private @Nullable Path report;

  private final List<BenchResult> measured = new ArrayList<>();

  @Override
  public Integer call() throws Exception {
    checkOptions();
    if (client == null) {
      measureNewClusters();
    } else {
      measureRunningCluster(client);
    }
    if (report != null) {
      writeReport(report);
    }
    return 0;
  }

  private void measureNewClusters() throws Exception {
    ConfigException.require(
        !protocols.isEmpty(),
        "choose a new cluster with --protocol P, or a running one with -c DIR/client");
    ConfigException.require(!allowsWrites, "--allow-writes is for a running cluster");
    // Reject wrong options for any protocol before the first measurement starts.
    protocols.forEach(this::plan);
    for (String protocol : protocols) {
      // A generator may keep state that belongs to one cluster, so each gets a new workload.
      Workload workload = workloadOptions.forNewCluster();
      ServiceFactory.check(
          workloadOptions.service(), workloadOptions.serviceJar(), ExecutionRules.LATEST);
      // Plan the cluster again, because the ports that were free earlier may be in use by now.
      ClusterPlan plan = plan(protocol).withServiceJar(workloadOptions.serviceJar());
      TemporaryCluster.run(plan, clients, cluster -> {
        if (deadBackup) {
          cluster.kill(plan.hosts().size() - 1);
        }
        try (BenchCluster benchCluster = new BenchCluster(
            plan.f() == 0 ? UNREPLICATED : EnumNames.of(plan.protocol()), cluster, workload)) {
          measure(benchCluster);
        }
      });
    }
  }

  private void measureRunningCluster(Path clientFolder) throws Exception {
    for (String option : NEW_CLUSTER_OPTIONS) {
      ConfigException.require(
          !requireNonNull(spec).commandLine().getParseResult().hasMatchedOption(option),
          option + " is for a new cluster; leave out either that or -c");
    }
    ClientFolder folder = ClientFolder.read(clientFolder);
    Workload workload =
        workloadOptions.forRunningCluster(folder.cluster().service().name(), allowsWrites);
    try (BenchCluster benchCluster = new BenchCluster(folder, workload);
        AutoCloseable unused = benchCluster::cleanUp) {
      measure(benchCluster);
    }
  }

  private void checkOptions() {
    OptionValues.requireInRange("--seconds", seconds, 1, 86_400);
    OptionValues.requireInRange("--warmup", warmup, 0, 86_400);
    OptionValues.requireInRange("--runs", runs, 1, 1_000);
    long outstanding = (long) OptionValues.requireInRange("--clients", clients, 1, 2_000)
        * (rate == null ? OptionValues.requireInRange("--window", window, 1, 1 << 18) : 1);
    if (outstanding > MAX_OUTSTANDING
        || outstanding * workloadOptions.requestBytes() > MAX_OUTSTANDING_BYTES) {
      throw new ConfigException(
          "the clients' windows together may hold %s operations and %s bytes; lower --window"
              .formatted(MAX_OUTSTANDING, MAX_OUTSTANDING_BYTES));
    }
    if (rate != null) {
      OptionValues.requireInRange("--rate", rate, 1, 100_000_000);
      ConfigException.require(report == null, "--report chooses its own rates; leave out --rate");
    }
    if (report != null) {
      Path parent = report.toAbsolutePath().getParent();
      ConfigException.require(
          parent != null && Files.isWritable(parent) && !Files.isDirectory(report),
          report + " cannot be written");
    }
  }

  private ClusterPlan plan(String protocol) {
    if (protocol.strip().equalsIgnoreCase(UNREPLICATED)) {
      ConfigException.require(!deadBackup, "an unreplicated server has no backup");
      return ClusterPlan.unreplicated(workloadOptions.service(), durability.level);
    }
    ProtocolKind kind = EnumNames.choose(ProtocolKind.class, protocol.strip());
    return ClusterPlan.local(
        kind, f, workloadOptions.service(), usig.localCounters(kind), durability.level);
  }

  private void measure(BenchCluster benchCluster) throws Exception {
    System.err.printf("Warming up for %s s, and then measuring for %s s.%n", warmup, seconds);
    OptionalDouble offered = rate == null ? OptionalDouble.empty() : OptionalDouble.of(rate);
    if (warmup > 0) {
      run(benchCluster, offered, warmup);
    }
    double peakThroughput = 0;
    for (int i = 0; i < runs; i++) {
      peakThroughput = Math.max(
          peakThroughput,
          printAndKeep(run(benchCluster, offered, seconds)).calls().opsPerSecond());
    }
    if (report != null) {
      // Go from the highest rate to the lowest. Low rates make mostly small batches, and in this
      // order the JIT has compiled the code for those by the time they are measured.
      for (int i = REPORT_RATE_FRACTIONS.size() - 1; i >= 0; i--) {
        printAndKeep(run(
            benchCluster,
            OptionalDouble.of(REPORT_RATE_FRACTIONS.get(i) * peakThroughput),
            seconds));
      }
    }
  }

  /**
   * Measures calls that are made at the offered rate, in calls a second (an open loop). If no rate
   * is offered, each client instead keeps {@code --window} calls outstanding (a closed loop).
   */
  private BenchResult run(BenchCluster benchCluster, OptionalDouble offered, int forSeconds)
      throws Exception {
    Duration duration = Duration.ofSeconds(forSeconds);
    return benchCluster.measure(
        offered,
        load -> offered.isPresent()
            ? load.openLoop(offered.getAsDouble(), duration)
            : load.closedLoop(window, duration));
  }

  private BenchResult printAndKeep(BenchResult run) {
    measured.add(run);
    System.out.print(json ? json(run) + "\n" : run.text());
    return run;
  }

  private void writeReport(Path file) throws IOException {
    String command = "tagma "
        + String.join(
            " ", requireNonNull(spec).root().commandLine().getParseResult().originalArgs());
    Files.writeString(
        file,
        file.toString().toLowerCase(Locale.ROOT).endsWith(".svg")
            ? LatencyChart.svg(measured)
            : HtmlReport.html(command, measured));
  }

  private static String json(BenchResult run) {
    return JsonOutput.object(out -> {
      out.writeStringField("protocol", run.protocol());
      if (run.offeredPerSecond().isPresent()) {
        out.writeNumberField(
            "offeredPerSecond", Math.round(run.offeredPerSecond().getAsDouble()));
      }
      out.writeNumberField("opsPerSecond", Math.round(run.calls().opsPerSecond()));
      out.writeNumberField("p50Micros", run.calls().p50Micros());
      out.writeNumberField("p99Micros", run.calls().p99Micros());
      out.writeNumberField("maxMicros", run.calls().maxMicros());
      if (run.processes().containsKey(run.primary())) {
        out.writeNumberField("primaryCpuMicrosPerOp", run.cpuMicrosPerOp(run.primary()));
      }
      out.writeNumberField("viewChanges", run.viewChanges());
      out.writeObjectFieldStart("processes");
      for (String name : run.processes().keySet()) {
        out.writeObjectFieldStart(name);
        out.writeNumberField("cpuMicrosPerOp", run.cpuMicrosPerOp(name));
        out.writeNumberField("residentMegabytes", run.residentMegabytes(name));
        out.writeEndObject();
      }
      out.writeEndObject();
    });
  }
}
