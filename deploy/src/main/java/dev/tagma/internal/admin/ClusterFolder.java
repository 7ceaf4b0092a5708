package dev.tagma.internal.admin;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.process.DataLock;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.daemon.CounterServer;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.UnknownHostException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * A cluster's folder, as {@code tagma init} makes it. It holds the folders of the replicas and
 * trusted counters that run on this machine.
 */
public record ClusterFolder(Path path) {
  /**
   * Returns the cluster's folder that contains a client's folder, or empty if the client's folder
   * has been moved out of it.
   */
  public static Optional<ClusterFolder> containing(ClientFolder client) {
    return Optional.ofNullable(client.path().toAbsolutePath().normalize().getParent())
        .filter(parent -> Files.exists(parent.resolve(ClusterFile.NAME))
            && ClusterFile.read(parent).id().equals(client.cluster().id()))
        .map(parent -> new ClusterFolder(relative(parent)));
  }

  /** Returns whether a host name or an IP address refers to this machine. */
  public static boolean isLocal(String host) {
    try {
      InetAddress address = InetAddress.getAllByName(host)[0];
      return address.isLoopbackAddress()
          || address.isAnyLocalAddress()
          || NetworkInterface.getByInetAddress(address) != null;
    } catch (UnknownHostException e) {
      return false;
    } catch (SocketException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Returns the paths of all replica folders here, by replica id, including those of former
   * members.
   */
  public Map<ReplicaId, Path> replicas() {
    Map<ReplicaId, Path> found = new TreeMap<>();
    IntStream.range(0, Limits.REPLICAS)
        .mapToObj(ReplicaId::new)
        .filter(id -> Files.isDirectory(ReplicaFolder.in(path, id)))
        .forEach(id -> found.put(id, ReplicaFolder.in(path, id)));
    return found;
  }

  /**
   * Returns the folders of all trusted counters here that this user may run, whether or not they
   * are in use.
   */
  public List<Path> counters() throws IOException {
    return !Files.isDirectory(path)
        ? List.of()
        : Folders.list(path).stream().filter(CounterFolder::isMadeByInit).toList();
  }

  /**
   * Returns the folder of a member's trusted counter, if this user can start that counter from
   * here. Returns empty if the counter needs no process, belongs to another user, or listens
   * elsewhere and so is started by someone else.
   */
  public Optional<Path> counterOf(ReplicaFolder replica) throws IOException {
    if (!replica.isMember()
        || replica.backend() == UsigBackend.NONSECURE
        || replica.backend() == UsigBackend.XEN) {
      return Optional.empty();
    }
    Path socket =
        normalized(replica.path().resolve(StagedFiles.usigSettings(replica).socket()));
    return counters().stream()
        .filter(counter -> normalized(counter.resolve(CounterServer.SOCKET)).equals(socket))
        .findFirst();
  }

  /**
   * Returns the result of {@link #counterOf} for each member that has one. For a member whose
   * folder is missing or damaged, it gives the newest counter that was made here for that replica
   * id.
   */
  public Map<ReplicaId, Path> countersInUse(ClusterConfig cluster) throws IOException {
    Map<ReplicaId, Path> used = new TreeMap<>();
    for (ReplicaId id : cluster.replicas()) {
      CounterFolder.latest(path, id).ifPresent(counter -> used.put(id, counter));
    }
    for (ReplicaFolder replica : undamagedReplicas()) {
      used.remove(replica.id());
      counterOf(replica).ifPresent(counter -> used.put(replica.id(), counter));
    }
    return used;
  }

  /** Reads and returns the replica folders that are not damaged. */
  List<ReplicaFolder> undamagedReplicas() {
    return replicas().values().stream()
        .filter(replica -> damage(replica).isEmpty())
        .map(ReplicaFolder::read)
        .toList();
  }

  /**
   * Returns the reason why a replica's settings, public files or keys cannot be used, or empty if
   * they can.
   */
  public static Optional<String> damage(Path replica) {
    try {
      ReplicaFolder.read(replica).isMember();
      return Optional.empty();
    } catch (ConfigException e) {
      return Optional.of(String.valueOf(e.getMessage()));
    }
  }

  /**
   * Returns the longest chain of epochs that is stored in this folder or in any of its replica
   * folders.
   */
  public EpochChain latestEpochs() {
    EpochChain own = EpochFolder.read(path);
    return replicas().values().stream()
        .flatMap(replica -> epochsOf(replica, own).stream())
        .reduce(own, (best, next) -> next.number() > best.number() ? next : best);
  }

  /**
   * Stores epochs in this folder, and in the folder of each replica that lacks them and is not
   * running. A running replica learns of new epochs by itself.
   */
  public void storeEpochs(EpochChain epochs) throws IOException {
    EpochFolder.extend(path, epochs);
    for (Path replica : replicas().values()) {
      if (epochsOf(replica, epochs)
              .filter(known -> known.number() < epochs.number())
              .isPresent()
          && Files.isWritable(replica)
          && !DataLock.isHeld(ReplicaFolder.data(replica))) {
        EpochFolder.extend(replica, epochs);
      }
    }
  }

  /**
   * Returns the epochs in a replica's folder, or empty if the folder is damaged or belongs to
   * another cluster. Those problems are reported when that replica is started.
   */
  private static Optional<EpochChain> epochsOf(Path replica, EpochChain ours) {
    try {
      return Optional.of(EpochFolder.read(replica))
          .filter(known -> known.current().id().equals(ours.current().id()));
    } catch (ConfigException e) {
      return Optional.empty();
    }
  }

  private static Path normalized(Path path) {
    return path.toAbsolutePath().normalize();
  }

  /**
   * Makes a path relative if it lies below the working directory, so that messages show it in short
   * form.
   */
  private static Path relative(Path absolute) {
    Path here = normalized(Path.of(""));
    return absolute.startsWith(here) && !absolute.equals(here)
        ? here.relativize(absolute)
        : absolute;
  }
}
