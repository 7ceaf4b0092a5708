package dev.tagma.internal.cli;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The replicas in a cluster's folder that belong on this machine, and their counters. */
record LocalMembers(LocalProcesses counters, LocalProcesses replicas) {
  /** Returns those that are to run on this machine, once all their settings are found good. */
  static LocalMembers toStart(Path folder) throws IOException {
    Cluster cluster = readCluster(folder);
    List<LocalProcess> counters = new ArrayList<>();
    List<LocalProcess> replicas = new ArrayList<>();
    for (ReplicaId id : cluster.replicas()) {
      Path path = ReplicaFolder.in(folder, id);
      if (!Files.isDirectory(path)) {
        continue;
      }
      ReplicaFolder replica = ReplicaFolder.read(path);
      if (!replica.cluster().equals(cluster)) {
        throw new ConfigException(
            "%s differs from %s, and %s reads only its own copy; make the two the same"
                .formatted(path.resolve(ClusterFile.NAME), folder.resolve(ClusterFile.NAME), id));
      }
      if (!replica.id().equals(id)) {
        throw new ConfigException(path + " holds the settings of " + replica.id());
      }
      if (isLocal(replica.listen().host())) {
        replicas.add(LocalProcess.replica(path));
        if (needsCounterFrom(CounterFolder.in(folder, id), replica)) {
          counters.add(LocalProcess.counter(CounterFolder.in(folder, id)));
        }
      }
    }
    if (replicas.isEmpty()) {
      throw new ConfigException(
          "no replica in " + folder
              + " has its host on this machine; run 'tagma replica' on each host, with that replica's folder");
    }
    return new LocalMembers(new LocalProcesses(counters), new LocalProcesses(replicas));
  }

  /** Returns all that have a folder here. A mistake in the settings must not prevent a stop. */
  static LocalMembers toStop(Path folder) {
    List<ReplicaId> ids =
        IntStream.range(0, Limits.REPLICAS).mapToObj(ReplicaId::new).toList();
    LocalMembers members = new LocalMembers(
        new LocalProcesses(ids.stream()
            .map(id -> CounterFolder.in(folder, id))
            .filter(CounterFolder::holdsCounter)
            .map(LocalProcess::counter)
            .toList()),
        new LocalProcesses(ids.stream()
            .map(id -> ReplicaFolder.in(folder, id))
            .filter(Files::isDirectory)
            .map(LocalProcess::replica)
            .toList()));
    if (members.all().isEmpty()) {
      throw notACluster(folder);
    }
    return members;
  }

  static Cluster readCluster(Path folder) {
    if (!Files.exists(folder.resolve(ClusterFile.NAME))) {
      throw notACluster(folder);
    }
    return ClusterFile.read(folder);
  }

  List<LocalProcess> all() {
    return Stream.concat(counters.processes().stream(), replicas.processes().stream())
        .toList();
  }

  /** Starts those that are not running. One whose counter fails does not keep the others down. */
  void start(boolean tethered) throws IOException, InterruptedException {
    counters.start(tethered);
    try {
      counters.checkAlive();
    } catch (RuntimeException e) {
      replicas.launch(tethered);
      throw e;
    }
    replicas.start(tethered);
    replicas.checkAlive();
  }

  /** Stops them, and returns those that were running. */
  List<LocalProcess> stop() throws IOException, InterruptedException {
    List<LocalProcess> stopped = new ArrayList<>(replicas.stop());
    stopped.addAll(counters.stop());
    return stopped;
  }

  /** A counter that is another user's, or listens elsewhere, has someone else to start it. */
  private static boolean needsCounterFrom(Path counter, ReplicaFolder replica) {
    return replica.cluster().protocol().needsUsig()
        && replica.usig().backend() != UsigBackend.XEN
        && CounterFolder.holdsCounter(counter)
        && plain(replica.usig().socket()).equals(plain(counter.resolve(CounterServer.SOCKET)));
  }

  private static Path plain(Path path) {
    return path.toAbsolutePath().normalize();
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
