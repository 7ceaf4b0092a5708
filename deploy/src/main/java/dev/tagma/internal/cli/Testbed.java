package dev.tagma.internal.cli;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.bench.Load;
import dev.tagma.internal.bench.Measurement;
import dev.tagma.internal.bench.Usage;
import dev.tagma.internal.bench.Workload;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.server.ReplicaFolder;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.concurrent.ExecutionException;

/** A temporary cluster under load, whose processes are watched. */
final class Testbed implements AutoCloseable {
  /** Puts a load on the cluster. */
  interface Loop {
    Load.Interval run(Load load) throws InterruptedException, ExecutionException;
  }

  private final String protocol;
  private final TemporaryCluster cluster;
  private final Load load;
  private final Canvass probe;

  Testbed(String protocol, TemporaryCluster cluster, Workload workload) {
    this.protocol = protocol;
    this.cluster = cluster;
    load = new Load(workload, cluster.furtherClients());
    probe = new Canvass(ClientFolder.read(cluster.clientFolder()));
  }

  /** Runs a loop, given its rate if it is an open one. */
  Measurement measure(OptionalDouble offered, Loop loop)
      throws IOException, InterruptedException, ExecutionException {
    Map<String, Usage> before = usage();
    Load.Interval calls = loop.run(load);
    Map<String, Usage> used = usage();
    used.replaceAll((name, usage) -> usage.since(requireNonNull(before.get(name))));
    long view = ClusterStatus.of(probe).view();
    String primary = ReplicaFolder.in(cluster.folder(), probe.epochs().current().primary(view))
        .getFileName()
        .toString();
    return new Measurement(protocol, offered, calls, used, primary, view);
  }

  @Override
  public void close() {
    load.close();
    probe.close();
  }

  /** It throws if a process has ended, since a figure from such a cluster would flatter it. */
  private Map<String, Usage> usage() throws IOException {
    Map<String, Usage> usage = new LinkedHashMap<>();
    for (Map.Entry<String, ProcessHandle> process : cluster.processes().entrySet()) {
      usage.put(process.getKey(), Usage.of(process.getValue()));
    }
    usage.put("clients", Usage.of(ProcessHandle.current()));
    return usage;
  }
}
