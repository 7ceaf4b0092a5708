package dev.tagma.internal.cli;

import dev.tagma.internal.admin.ClusterFolder;
import dev.tagma.internal.blocks.config.StoreFile;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The replicas in a cluster's folder that belong on this machine, and their counters. */
record LocalMembers(LocalProcesses counters, LocalProcesses replicas) {
  /** Returns those that are to run on this machine, once all their settings are found good. */
  static LocalMembers toStart(Path folder) throws IOException {
    Cluster cluster = readCluster(folder);
    ClusterFolder home = new ClusterFolder(folder);
    List<LocalProcess> counters = new ArrayList<>();
    List<LocalProcess> replicas = new ArrayList<>();
    for (Map.Entry<ReplicaId, Path> entry : home.replicas().entrySet()) {
      ReplicaId id = entry.getKey();
      Path path = entry.getValue();
      if (id.index() >= cluster.size() && !ReplicaFolder.isAt(path)) {
        continue;
      }
      ReplicaFolder replica = ReplicaFolder.read(path);
      // One that is running may be about to record the last epoch.
      if (!replica.cluster().id().equals(cluster.id())
          || (replica.cluster().epoch() == cluster.epoch() && !replica.cluster().equals(cluster))) {
        throw new ConfigException(
            "%s differs from %s, and %s reads only its own copy; make the two the same"
                .formatted(path.resolve(ClusterFile.NAME), folder.resolve(ClusterFile.NAME), id));
      }
      if (!replica.id().equals(id)) {
        throw new ConfigException(path + " holds the settings of " + replica.id());
      }
      if (hasPart(replica) && ClusterFolder.isLocal(replica.listen().host())) {
        replicas.add(LocalProcess.replica(path));
        home.counterOf(replica).map(LocalProcess::counter).ifPresent(counters::add);
        if (replica.isMember()) {
          replica.unmetWish().ifPresent(Main::warn);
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
  static LocalMembers toStop(Path folder) throws IOException {
    ClusterFolder home = new ClusterFolder(folder);
    LocalMembers members = new LocalMembers(
        new LocalProcesses(home.counters().stream().map(LocalProcess::counter).toList()),
        new LocalProcesses(
            home.replicas().values().stream().map(LocalProcess::replica).toList()));
    if (members.all().isEmpty()) {
      throw notACluster(folder);
    }
    return members;
  }

  /**
   * Returns the latest configuration, which it records for the replicas that were down when it
   * began.
   */
  static Cluster readCluster(Path folder) throws IOException {
    if (!Files.exists(folder.resolve(ClusterFile.NAME))) {
      throw notACluster(folder);
    }
    ClusterFolder home = new ClusterFolder(folder);
    home.spread(home.latest());
    return EpochFolder.read(folder).current();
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
    List<LocalProcess> stopped = new ArrayList<>();
    try {
      stopped.addAll(replicas.stop());
    } finally {
      stopped.addAll(counters.stop());
    }
    return stopped;
  }

  /** One whose keys are damaged or foreign is started too, so that it says so. */
  private static boolean hasPart(ReplicaFolder replica) {
    return replica.isRetiring()
        || (replica.id().index() < replica.cluster().size() && !replica.hasLeft());
  }

  private static ConfigException notACluster(Path folder) {
    return new ConfigException(folder
        + (Files.exists(folder.resolve(StoreFile.NAME))
            ? " is a block store's folder; see 'tagma blocks --help'"
            : " is not a cluster's folder; 'tagma init' makes one"));
  }
}
