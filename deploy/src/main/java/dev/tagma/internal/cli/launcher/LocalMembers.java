package dev.tagma.internal.cli.launcher;

import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.blocks.config.BlockStoreFile;
import dev.tagma.internal.cli.output.Warning;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.server.folder.ReplicaFolder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The processes of a cluster that run on this machine: the replicas in the cluster's folder, and
 * their trusted counters.
 */
public record LocalMembers(LocalProcessGroup counters, LocalProcessGroup replicas) {
  /**
   * Returns the replicas whose host is this machine, with their counters. It first checks the
   * settings of every replica in the folder, and throws if any are wrong.
   */
  public static LocalMembers toStart(Path folder) throws IOException {
    ClusterConfig cluster = readCluster(folder);
    ClusterFolder clusterFolder = new ClusterFolder(folder);
    List<LocalProcess> counters = new ArrayList<>();
    List<LocalProcess> replicas = new ArrayList<>();
    for (Map.Entry<ReplicaId, Path> entry : clusterFolder.replicas().entrySet()) {
      ReplicaId id = entry.getKey();
      Path path = entry.getValue();
      if (id.index() >= cluster.size() && !ReplicaFolder.isAt(path)) {
        continue;
      }
      ReplicaFolder replica = ReplicaFolder.read(path);
      // Compare the configurations only if they are of the same epoch, because a running replica
      // may not have stored the latest epoch yet.
      if (!replica.cluster().id().equals(cluster.id())
          || (replica.cluster().epoch() == cluster.epoch() && !replica.cluster().equals(cluster))) {
        throw new ConfigException(
            "%s differs from %s, and %s reads only its own copy; make the two the same"
                .formatted(path.resolve(ClusterFile.NAME), folder.resolve(ClusterFile.NAME), id));
      }
      if (!replica.id().equals(id)) {
        throw new ConfigException(path + " holds the settings of " + replica.id());
      }
      if (shouldRun(replica) && ClusterFolder.isLocal(replica.listenAddress().host())) {
        replicas.add(LocalProcess.replica(path));
        clusterFolder.counterOf(replica).map(LocalProcess::counter).ifPresent(counters::add);
        if (replica.isMember()) {
          replica.backendMismatchWarning().ifPresent(Warning::print);
        }
      }
    }
    if (replicas.isEmpty()) {
      throw new ConfigException(
          "no replica in " + folder
              + " has its host on this machine; run 'tagma replica' on each host, with that replica's folder");
    }
    return new LocalMembers(new LocalProcessGroup(counters), new LocalProcessGroup(replicas));
  }

  /**
   * Returns all replicas and counters that have a folder in the cluster's folder. It does not read
   * their settings, because a mistake in those must not prevent a stop.
   */
  public static LocalMembers toStop(Path folder) throws IOException {
    ClusterFolder clusterFolder = new ClusterFolder(folder);
    LocalMembers members = new LocalMembers(
        new LocalProcessGroup(
            clusterFolder.counters().stream().map(LocalProcess::counter).toList()),
        new LocalProcessGroup(clusterFolder.replicas().values().stream()
            .map(LocalProcess::replica)
            .toList()));
    if (members.all().isEmpty()) {
      throw notACluster(folder);
    }
    return members;
  }

  /**
   * Returns the cluster's latest configuration. It also stores the latest epochs in the folder of
   * each replica that is not running, and so may have missed them.
   */
  public static ClusterConfig readCluster(Path folder) throws IOException {
    if (!Files.exists(folder.resolve(ClusterFile.NAME))) {
      throw notACluster(folder);
    }
    ClusterFolder clusterFolder = new ClusterFolder(folder);
    clusterFolder.storeEpochs(clusterFolder.latestEpochs());
    return EpochFolder.read(folder).current();
  }

  public List<LocalProcess> all() {
    return Stream.concat(counters.processes().stream(), replicas.processes().stream())
        .toList();
  }

  /**
   * Starts the counters and then the replicas, unless they are already running. If a counter fails
   * to start, the replicas are still launched before its error is thrown.
   */
  public void start(boolean endsWithParent) throws IOException, InterruptedException {
    counters.start(endsWithParent);
    try {
      counters.checkAlive();
    } catch (RuntimeException e) {
      replicas.launch(endsWithParent);
      throw e;
    }
    replicas.start(endsWithParent);
    replicas.checkAlive();
  }

  /** Stops the replicas and then the counters, and returns the processes that were running. */
  public List<LocalProcess> stop() throws IOException, InterruptedException {
    List<LocalProcess> stopped = new ArrayList<>();
    try {
      stopped.addAll(replicas.stop());
    } finally {
      stopped.addAll(counters.stop());
    }
    return stopped;
  }

  /**
   * Returns whether a replica is a member or is retiring, and so should run. A replica whose keys
   * are damaged or are not the configured ones is started too, so that it reports the problem.
   */
  private static boolean shouldRun(ReplicaFolder replica) {
    return replica.isRetiring()
        || (replica.id().index() < replica.cluster().size() && !replica.isFormerMember());
  }

  private static ConfigException notACluster(Path folder) {
    return new ConfigException(folder
        + (Files.exists(folder.resolve(BlockStoreFile.NAME))
            ? " is a block store's folder; see 'tagma blocks --help'"
            : " is not a cluster's folder; 'tagma init' makes one"));
  }
}
