package dev.tagma.internal.admin;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.server.NextFiles;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.util.DataLock;
import dev.tagma.internal.util.Folders;
import dev.tagma.internal.yaml.ConfigException;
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
 * A folder that {@code init} has made, with the folders of the replicas that run on this machine.
 */
public record ClusterFolder(Path path) {
  /** Returns the one that holds a client's folder, if that is still where it was made. */
  public static Optional<ClusterFolder> around(ClientFolder client) {
    return Optional.ofNullable(client.path().toAbsolutePath().normalize().getParent())
        .filter(parent -> Files.exists(parent.resolve(ClusterFile.NAME))
            && ClusterFile.read(parent).id().equals(client.cluster().id()))
        .map(parent -> new ClusterFolder(relative(parent)));
  }

  /** Returns whether a host name or an address is this machine's. */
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

  /** Returns the folders of all who are or have been replicas, by id. */
  public Map<ReplicaId, Path> replicas() {
    Map<ReplicaId, Path> found = new TreeMap<>();
    IntStream.range(0, Limits.REPLICAS)
        .mapToObj(ReplicaId::new)
        .filter(id -> Files.isDirectory(ReplicaFolder.in(path, id)))
        .forEach(id -> found.put(id, ReplicaFolder.in(path, id)));
    return found;
  }

  /** Returns the folders of all counters that this user may run, in use or not. */
  public List<Path> counters() throws IOException {
    return !Files.isDirectory(path)
        ? List.of()
        : Folders.list(path).stream().filter(CounterFolder::isMadeByInit).toList();
  }

  /**
   * Returns the folder of a member's counter, unless that is another user's or listens elsewhere,
   * and so has someone else to start it.
   */
  public Optional<Path> counterOf(ReplicaFolder replica) throws IOException {
    if (!replica.isMember()
        || replica.backend() == UsigBackend.NONSECURE
        || replica.backend() == UsigBackend.XEN) {
      return Optional.empty();
    }
    Path socket = plain(replica.path().resolve(NextFiles.usig(replica).socket()));
    return counters().stream()
        .filter(counter -> plain(counter.resolve(CounterServer.SOCKET)).equals(socket))
        .findFirst();
  }

  /** Returns {@link #counterOf} each member that has one, or its latest if its folder is lost. */
  public Map<ReplicaId, Path> countersInUse(Cluster cluster) throws IOException {
    Map<ReplicaId, Path> used = new TreeMap<>();
    for (ReplicaId id : cluster.replicas()) {
      CounterFolder.latest(path, id).ifPresent(counter -> used.put(id, counter));
    }
    for (ReplicaFolder replica : sound()) {
      used.remove(replica.id());
      counterOf(replica).ifPresent(counter -> used.put(replica.id(), counter));
    }
    return used;
  }

  /** Returns the replicas' folders that are not damaged. */
  List<ReplicaFolder> sound() {
    return replicas().values().stream()
        .filter(replica -> damage(replica).isEmpty())
        .map(ReplicaFolder::read)
        .toList();
  }

  /** Returns why a replica's settings, public files or keys cannot be used, if they cannot. */
  public static Optional<String> damage(Path replica) {
    try {
      ReplicaFolder.read(replica).isMember();
      return Optional.empty();
    } catch (ConfigException e) {
      return Optional.of(String.valueOf(e.getMessage()));
    }
  }

  /** Returns the latest epochs that it or any of its replicas knows of. */
  public Epochs latest() {
    Epochs own = EpochFolder.read(path);
    return replicas().values().stream()
        .flatMap(replica -> epochsOf(replica, own).stream())
        .reduce(own, (best, next) -> next.number() > best.number() ? next : best);
  }

  /**
   * Records epochs here, and for each replica that is not running. One that is learns them by
   * itself.
   */
  public void spread(Epochs epochs) throws IOException {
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

  /** A folder that is damaged, or of another cluster, is reported when it is started. */
  private static Optional<Epochs> epochsOf(Path replica, Epochs ours) {
    try {
      return Optional.of(EpochFolder.read(replica))
          .filter(known -> known.current().id().equals(ours.current().id()));
    } catch (ConfigException e) {
      return Optional.empty();
    }
  }

  private static Path plain(Path path) {
    return path.toAbsolutePath().normalize();
  }

  /** Shortens a path below the working folder, as messages show it. */
  private static Path relative(Path absolute) {
    Path here = plain(Path.of(""));
    return absolute.startsWith(here) && !absolute.equals(here)
        ? here.relativize(absolute)
        : absolute;
  }
}
