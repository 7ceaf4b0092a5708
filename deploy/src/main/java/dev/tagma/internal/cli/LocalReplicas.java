package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.stage.Halt;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;

/** The replicas in a cluster's folder, as processes on this machine. */
final class LocalReplicas {
  private static final long POLL_MILLIS = 20;
  private static final long START_MILLIS = 120_000;
  private static final long STOP_MILLIS = 15_000;

  /** A process that was just killed holds its lock for a moment, and must not pass for running. */
  private static final long SETTLE_MILLIS = 300;

  private final List<ReplicaProcess> processes;

  private LocalReplicas(List<ReplicaProcess> processes) {
    this.processes = processes;
  }

  /**
   * Returns the replicas that are to run on this machine, once all their settings are found good.
   */
  static LocalReplicas toStart(Path folder) throws IOException {
    Cluster cluster = readCluster(folder);
    List<ReplicaProcess> local = new ArrayList<>();
    for (Cluster.Member member : cluster.members()) {
      Path path = ReplicaFolder.in(folder, member.id());
      if (!Files.isDirectory(path)) {
        continue;
      }
      ReplicaFolder replica = ReplicaFolder.read(path);
      if (!replica.cluster().equals(cluster)) {
        throw new ConfigException(
            "%s differs from %s, and %s reads only its own copy; make the two the same"
                .formatted(
                    path.resolve(ClusterFile.NAME), folder.resolve(ClusterFile.NAME), member.id()));
      }
      if (!replica.id().equals(member.id())) {
        throw new ConfigException(path + " holds the settings of " + replica.id());
      }
      if (isLocal(replica.listen().host())) {
        local.add(new ReplicaProcess(path));
      }
    }
    if (local.isEmpty()) {
      throw new ConfigException(
          "no replica in " + folder
              + " has its host on this machine; run 'tagma replica' on each host, with that replica's folder");
    }
    return new LocalReplicas(local);
  }

  /**
   * Returns every replica that has a folder here. A mistake in the settings must not prevent a
   * stop.
   */
  static LocalReplicas toStop(Path folder) throws IOException {
    List<ReplicaProcess> all = IntStream.range(0, Limits.REPLICAS)
        .mapToObj(index -> ReplicaFolder.in(folder, new ReplicaId(index)))
        .filter(Files::isDirectory)
        .map(ReplicaProcess::new)
        .toList();
    if (all.isEmpty()) {
      throw notACluster(folder);
    }
    return new LocalReplicas(all);
  }

  /** Starts one again that has ended, and returns when it listens. */
  void restart(int index, boolean tethered) throws IOException, InterruptedException {
    processes.get(index).start(tethered);
    start(tethered);
  }

  List<ReplicaProcess> processes() {
    return processes;
  }

  /**
   * Starts those that are not running, and returns when all listen. If one cannot, the others go
   * on.
   */
  void start(boolean tethered) throws IOException, InterruptedException {
    long begun = Clock.SYSTEM.elapsedMillis();
    while (true) {
      List<ReplicaProcess> starting = new ArrayList<>();
      for (ReplicaProcess process : processes) {
        if (!process.wasStartedHere() && !process.isRunning()) {
          process.start(tethered);
        }
        if (!process.listens() && !process.hasEnded()) {
          starting.add(process);
        }
      }
      long waited = Clock.SYSTEM.elapsedMillis() - begun;
      if (starting.isEmpty() && waited >= SETTLE_MILLIS) {
        break;
      }
      if (waited > START_MILLIS) {
        throw new Halt(starting + " did not listen within " + START_MILLIS / 1000
            + " s; see replica.log there");
      }
      Thread.sleep(POLL_MILLIS);
    }
    for (ReplicaProcess process : processes) {
      process.checkAlive();
    }
  }

  /**
   * Stops them, by force if they do not stop by themselves, and returns those that were running.
   */
  List<ReplicaProcess> stop() throws IOException, InterruptedException {
    List<ReplicaProcess> running = running();
    Set<ReplicaProcess> asked = new HashSet<>();
    long begun = Clock.SYSTEM.elapsedMillis();
    for (List<ReplicaProcess> left = running; !left.isEmpty(); left = running()) {
      long waited = Clock.SYSTEM.elapsedMillis() - begun;
      if (waited > 2 * STOP_MILLIS) {
        throw new Halt(left
            + " did not stop; a replica that an application embeds stops with that application");
      }
      for (ReplicaProcess process : left) {
        Optional<ProcessHandle> handle = process.handle();
        if (handle.isPresent() && waited > STOP_MILLIS) {
          handle.get().destroyForcibly();
        } else if (handle.isPresent() && asked.add(process)) {
          handle.get().destroy();
        }
      }
      Thread.sleep(POLL_MILLIS);
    }
    for (ReplicaProcess process : processes) {
      process.forgetPid();
    }
    return running;
  }

  private List<ReplicaProcess> running() throws IOException {
    List<ReplicaProcess> running = new ArrayList<>();
    for (ReplicaProcess process : processes) {
      if (process.isRunning()) {
        running.add(process);
      }
    }
    return running;
  }

  private static Cluster readCluster(Path folder) {
    if (!Files.exists(folder.resolve(ClusterFile.NAME))) {
      throw notACluster(folder);
    }
    return ClusterFile.read(folder);
  }

  private static ConfigException notACluster(Path folder) {
    return new ConfigException(folder + " is not a cluster's folder; 'tagma init' makes one");
  }

  private static boolean isLocal(String host) throws IOException {
    try {
      InetAddress address = InetAddress.getAllByName(host)[0];
      return address.isLoopbackAddress()
          || address.isAnyLocalAddress()
          || NetworkInterface.getByInetAddress(address) != null;
    } catch (UnknownHostException e) {
      return false;
    }
  }
}
