package dev.tagma.internal.cli;

import dev.tagma.internal.bench.Load;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "bench",
    description =
        "Measures a cluster of its own, with f=1 and a process for each replica on this machine, with the null service.")
final class BenchCommand implements Callable<Integer> {
  private static final long MAX_OUTSTANDING = 1 << 20;
  private static final long MAX_OUTSTANDING_BYTES = 256 << 20;

  @Mixin
  private ProtocolOption protocol = new ProtocolOption();

  @Option(
      names = "--request",
      paramLabel = "B",
      description = "Bytes in each request (default: 0).")
  private int request;

  @Option(names = "--reply", paramLabel = "B", description = "Bytes in each reply (default: 0).")
  private int reply;

  @Option(
      names = "--clients",
      paramLabel = "N",
      description = "Clients, each with its own connections (default: 1).")
  private int clients = 1;

  @Option(
      names = "--window",
      paramLabel = "N",
      description = "Outstanding operations of each client (default: 4096).")
  private int window = 4096;

  @Option(names = "--seconds", paramLabel = "S", description = "How long to measure (default: 10).")
  private int seconds = 10;

  @Option(
      names = "--warmup",
      paramLabel = "S",
      description = "How long to run before measuring (default: 10).")
  private int warmup = 10;

  @Mixin
  private DurabilityOption durability = new DurabilityOption();

  @Mixin
  private UsigOption usig = new UsigOption();

  @Option(names = "--json", description = "Prints the result as JSON.")
  private boolean json;

  @Override
  public Integer call() throws Exception {
    Main.inRange("--request", request, 0, Limits.PAYLOAD_BYTES);
    Main.inRange("--reply", reply, 0, Limits.PAYLOAD_BYTES);
    Main.inRange("--seconds", seconds, 1, 86_400);
    Main.inRange("--warmup", warmup, 0, 86_400);
    long outstanding = (long) Main.inRange("--clients", clients, 1, 2_000)
        * Main.inRange("--window", window, 1, 1 << 18);
    if (outstanding > MAX_OUTSTANDING || outstanding * request > MAX_OUTSTANDING_BYTES) {
      throw new ConfigException(
          "the clients' windows together may hold %s operations and %s bytes; lower --window"
              .formatted(MAX_OUTSTANDING, MAX_OUTSTANDING_BYTES));
    }
    TemporaryCluster.run(
        ClusterPlan.local(
            protocol.kind, 1, "null", usig.localCounters(protocol.kind), durability.level),
        this::measure);
    return 0;
  }

  private void measure(TemporaryCluster cluster)
      throws IOException, InterruptedException, ExecutionException {
    System.err.printf("Warming up for %s s, and then measuring for %s s.%n", warmup, seconds);
    Load.Interval interval;
    Duration cpu;
    long viewChanges;
    try (Load load = new Load(request, reply);
        Canvass probe = new Canvass(ClientFolder.read(cluster.clientFolder()))) {
      for (int i = 0; i < clients; i++) {
        load.addClient(cluster.clientFolder(), window);
      }
      load.run(Duration.ofSeconds(warmup));
      ProcessHandle primary = cluster.process(
          probe.epochs().current().primary(StatusTable.of(probe).view()).index());
      Duration before = cpu(primary);
      interval = load.run(Duration.ofSeconds(seconds));
      cpu = cpu(primary).minus(before);
      viewChanges = StatusTable.of(probe).view();
    }
    // A figure from a cluster that had lost a replica would flatter it.
    cluster.checkAlive();
    if (interval.operations() == 0) {
      throw new Halt("no operation completed in " + seconds + " s");
    }
    print(interval, cpu.toNanos() / 1000.0 / interval.operations(), viewChanges);
  }

  private void print(Load.Interval interval, double cpuMicros, long viewChanges) {
    if (json) {
      System.out.println(Json.object(out -> {
        out.writeStringField("protocol", Spelling.of(protocol.kind));
        out.writeNumberField("opsPerSecond", Math.round(interval.opsPerSecond()));
        out.writeNumberField("p50Micros", interval.p50Micros());
        out.writeNumberField("p99Micros", interval.p99Micros());
        out.writeNumberField("primaryCpuMicrosPerOp", Math.round(cpuMicros * 1000) / 1000.0);
        out.writeNumberField("viewChanges", viewChanges);
      }));
    } else {
      System.out.printf(
          Locale.ROOT,
          "%,.0f ops/s, p50 %.2f ms, p99 %.2f ms, %.2f us of the primary's CPU an operation, %s view changes%n",
          interval.opsPerSecond(),
          interval.p50Micros() / 1000.0,
          interval.p99Micros() / 1000.0,
          cpuMicros,
          viewChanges);
    }
  }

  private static Duration cpu(ProcessHandle process) {
    return process
        .info()
        .totalCpuDuration()
        .orElseThrow(() -> new Halt("the primary's CPU time cannot be read; has it ended?"));
  }
}
