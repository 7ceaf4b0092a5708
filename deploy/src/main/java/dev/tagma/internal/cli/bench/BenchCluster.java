package dev.tagma.internal.cli.bench;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.bench.BenchResult;
import dev.tagma.internal.bench.CallStats;
import dev.tagma.internal.bench.LoadGenerator;
import dev.tagma.internal.bench.ProcessUsage;
import dev.tagma.internal.bench.Workload;
import dev.tagma.internal.cli.launcher.TemporaryCluster;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cli.status.ClusterStatus;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.concurrent.ExecutionException;

/**
 * A cluster together with the clients that put load on it for {@code tagma bench}. It measures the
 * calls, and the CPU time and memory of every process that the command has started.
 */
final class BenchCluster implements AutoCloseable {
  /**
   * One run of load, either at a fixed rate of calls (an open loop) or with a fixed number of calls
   * outstanding (a closed loop).
   */
  interface LoadRun {
    CallStats run(LoadGenerator load) throws InterruptedException, ExecutionException;
  }

  /** The cluster's processes that are measured, by name. */
  private interface Processes {
    Map<String, ProcessHandle> get() throws IOException;
  }

  private final String protocol;
  private final Processes processes;
  private final Workload workload;
  private final LoadGenerator load;
  private final ReplicaPoller poller;

  BenchCluster(String protocol, TemporaryCluster cluster, Workload workload) {
    this(protocol, cluster::processes, cluster.extraClients(), workload);
  }

  /** Connects to a running cluster. Its processes may be on other hosts, and are not measured. */
  BenchCluster(ClientFolder client, Workload workload) {
    this(EnumNames.of(client.cluster().protocol()), Map::of, List.of(client.path()), workload);
  }

  private BenchCluster(
      String protocol, Processes processes, List<Path> clients, Workload workload) {
    this.protocol = protocol;
    this.processes = processes;
    this.workload = workload;
    load = new LoadGenerator(workload, clients);
    poller = new ReplicaPoller(ClientFolder.read(clients.get(0)));
  }

  /**
   * Runs the load, and returns its throughput and latency with each process's use of resources.
   *
   * @param offered the fixed rate of the load in calls a second, or empty if it keeps a fixed
   *     number of calls outstanding instead. It only labels the result
   */
  BenchResult measure(OptionalDouble offered, LoadRun loadRun)
      throws IOException, InterruptedException, ExecutionException {
    long firstView = ClusterStatus.of(poller).highestView();
    Map<String, ProcessUsage> before = usage();
    CallStats calls = loadRun.run(load);
    Map<String, ProcessUsage> used = usage();
    workload.checkRun().ifPresent(Warning::print);
    used.replaceAll((name, usage) -> usage.since(requireNonNull(before.get(name))));
    long view = ClusterStatus.of(poller).highestView();
    String primary = ReplicaFolder.in(Path.of(""), poller.epochs().current().primary(view))
        .getFileName()
        .toString();
    return new BenchResult(protocol, offered, calls, used, primary, view - firstView);
  }

  /** Deletes the workload's initial state. */
  void cleanUp() {
    load.cleanUp();
  }

  @Override
  public void close() {
    load.close();
    poller.close();
  }

  /**
   * Returns the resources that each process has used so far. It throws if a process has ended,
   * because a cluster that has lost a process could give misleadingly good figures.
   */
  private Map<String, ProcessUsage> usage() throws IOException {
    Map<String, ProcessUsage> usage = new LinkedHashMap<>();
    for (Map.Entry<String, ProcessHandle> process : processes.get().entrySet()) {
      usage.put(process.getKey(), ProcessUsage.of(process.getValue()));
    }
    usage.put("clients", ProcessUsage.of(ProcessHandle.current()));
    return usage;
  }
}
