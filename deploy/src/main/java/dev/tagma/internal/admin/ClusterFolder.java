package dev.tagma.internal.admin;

import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.epoch.EpochFolder;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.server.DataLock;
import dev.tagma.internal.server.NextFiles;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.util.Folders;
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
import java.util.stream.Stream;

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
        : Folders.list(path).stream()
            .filter(entry -> String.valueOf(entry.getFileName()).startsWith("usig-")
                && CounterFolder.holdsCounter(entry))
            .toList();
  }

  /**
   * Returns the folder of a member's counter, unless that is another user's or listens elsewhere,
   * and so has someone else to start it.
   */
  public Optional<Path> counterOf(ReplicaFolder replica) throws IOException {
    if (!replica.isMember()
        || !replica.cluster().protocol().needsUsig()
        || replica.backend() == UsigBackend.NONSECURE
        || replica.backend() == UsigBackend.XEN) {
      return Optional.empty();
    }
    Path socket = plain(replica.path().resolve(NextFiles.usig(replica).socket()));
    return counters().stream()
        .filter(counter -> plain(counter.resolve(CounterServer.SOCKET)).equals(socket))
        .findFirst();
  }

  /** Returns {@link #counterOf} each member that has one. */
  public Map<ReplicaId, Path> countersInUse() throws IOException {
    Map<ReplicaId, Path> used = new TreeMap<>();
    for (ReplicaFolder replica :
        whole().filter(ReplicaFolder::isAt).map(ReplicaFolder::read).toList()) {
      counterOf(replica).ifPresent(counter -> used.put(replica.id(), counter));
    }
    return used;
  }

  /** Returns the latest epochs that it or any of its replicas knows of. */
  public Epochs latest() {
    Epochs own = EpochFolder.read(path);
    return Stream.concat(Stream.of(own), whole().map(EpochFolder::read))
        .filter(each -> each.current().id().equals(own.current().id()))
        .reduce((best, next) -> next.number() > best.number() ? next : best)
        .orElseThrow();
  }

  /**
   * Records epochs here, and for each replica that is not running. One that is learns them by
   * itself.
   */
  public void spread(Epochs epochs) throws IOException {
    EpochFolder.extend(path, epochs);
    for (Path replica : whole().toList()) {
      if (Files.isWritable(replica)
          && ClusterFile.read(replica).id().equals(epochs.current().id())
          && !DataLock.isHeld(ReplicaFolder.data(replica))) {
        EpochFolder.extend(replica, epochs);
      }
    }
  }

  private Stream<Path> whole() {
    return replicas().values().stream()
        .filter(replica -> Files.isReadable(replica.resolve(ClusterFile.NAME)));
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
