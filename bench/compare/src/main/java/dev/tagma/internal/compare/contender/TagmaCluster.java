package dev.tagma.internal.compare.contender;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cli.launcher.LocalProcess;
import dev.tagma.internal.cli.launcher.TemporaryCluster;
import dev.tagma.internal.cli.option.UsigOption;
import dev.tagma.internal.cli.status.ClusterStatus;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.compare.load.LoadSpec;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.kv.KvClient;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A cluster of this checkout's build, with the settings that {@code tagma init} gives by default.
 */
public final class TagmaCluster implements Servers {
  private static final Duration RESTART_TIMEOUT = Duration.ofMinutes(10);
  private static final long POLL_MILLIS = 50;

  private final Workspace workspace;
  private final TemporaryCluster cluster;
  private final ReplicaPoller poller;
  private final String version;
  private @Nullable Child gateway;
  private int gatewayPort;

  private TagmaCluster(Workspace workspace, ClusterPlan local, int clients)
      throws IOException, InterruptedException {
    this.workspace = workspace;
    // A temporary cluster would serve no metrics, but the default is to serve them.
    ClusterPlan plan = new ClusterPlan(
        local.protocol(),
        local.f(),
        local.witnesses(),
        local.service(),
        local.serviceJar(),
        local.counters(),
        local.durability(),
        local.hosts(),
        Workspace.freePorts(ClusterPlan.PORTS),
        true);
    TemporaryCluster started = workspace.own(() -> TemporaryCluster.start(plan, clients));
    cluster = started;
    poller = workspace.own(() -> new ReplicaPoller(ClientFolder.read(started.clientFolder())));
    version = Programs.commit(
            workspace, Path.of(requireNonNull(System.getProperty("tagma.checkout"))))
        .map(commit -> "Tagma at commit " + commit)
        .orElse("Tagma from this checkout");
  }

  /** Starts a cluster with f=1, and makes keys for this many clients. */
  public static TagmaCluster start(
      Workspace workspace, ProtocolKind protocol, String service, int clients)
      throws IOException, InterruptedException {
    return new TagmaCluster(
        workspace,
        ClusterPlan.local(
            protocol, 1, service, new UsigOption().localCounters(protocol), Durability.SYNC),
        clients);
  }

  /** Starts the single server of {@code tagma bench --protocol none}, with the null service. */
  public static TagmaCluster unreplicated(Workspace workspace)
      throws IOException, InterruptedException {
    return new TagmaCluster(workspace, ClusterPlan.unreplicated("null", Durability.SYNC), 1);
  }

  /** Starts clients that use the Java API. */
  public Contender under(LoadSpec spec) throws IOException, InterruptedException {
    Path home = Path.of(requireNonNull(System.getProperty("tagma.home")));
    return new Contender(
        this,
        new JavaLoad(
            workspace,
            JavaLoad.tagmaOptions(home, JavaLoad.ownClassPath()),
            spec,
            cluster.extraClients().stream().map(Path::toString).toList()));
  }

  /** Returns a load that goes through the Redis gateway, which it starts if it is not running. */
  public RedisLoad redisLoad(RedisLoad.Commands commands, int keys)
      throws IOException, InterruptedException {
    if (gateway == null) {
      gatewayPort = Workspace.freePorts(1);
      gateway = workspace.start(
          "gateway",
          List.of(
              LocalProcess.launcher().toString(),
              "gateway",
              "redis",
              "--client=" + cluster.clientFolder(),
              "--port=" + gatewayPort));
      gateway.awaitPort(gatewayPort);
    }
    return new RedisLoad(workspace, gatewayPort, commands, keys);
  }

  /**
   * Kills a backup of a key-value store, and starts it again. Returns the time from that start
   * until the backup has executed a write that was made after it began to listen.
   */
  public Duration restartBackup() throws IOException, InterruptedException {
    ClusterStatus before = ClusterStatus.of(poller);
    int backup = (before.cluster().primary(before.highestView()).index() + 1)
        % before.cluster().size();
    try (KvClient client = KvClient.connect(cluster.clientFolder())) {
      Bytes key = Bytes.utf8("restart");
      client.put(key, key).join();
      cluster.kill(backup);
      long start = System.nanoTime();
      cluster.restart(backup);
      client.put(key, key).join();
      long slot = ClusterStatus.of(poller).reports().stream()
          .flatMap(report -> report.answer().stream())
          .mapToLong(status -> status.executed().slot())
          .max()
          .orElseThrow();
      while (!hasExecuted(backup, slot)) {
        if (System.nanoTime() - start > RESTART_TIMEOUT.toNanos()) {
          throw new FatalException("replica " + backup + " has not caught up within "
              + RESTART_TIMEOUT.toSeconds() + " s");
        }
        Thread.sleep(POLL_MILLIS);
      }
      return Duration.ofNanos(System.nanoTime() - start);
    }
  }

  private boolean hasExecuted(int replica, long slot) throws InterruptedException {
    return ClusterStatus.of(poller).reports().stream()
        .filter(report -> report.replica().index() == replica)
        .flatMap(report -> report.answer().stream())
        .anyMatch(status -> !status.fetching() && status.executed().slot() >= slot);
  }

  @Override
  public String version() {
    return version;
  }

  @Override
  public Map<String, ProcessHandle> processes() throws IOException {
    Map<String, ProcessHandle> processes = new TreeMap<>(cluster.processes());
    if (gateway != null) {
      processes.put(gateway.name(), gateway.handle());
    }
    return processes;
  }

  @Override
  public long view() throws InterruptedException {
    return ClusterStatus.of(poller).highestView();
  }
}
