package dev.tagma.replica;

import dev.tagma.Service;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.cluster.UsigForm;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.log.Durability;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.service.ServiceSource;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * A whole cluster in this JVM, on loopback, for tests and trials. It uses real keys, sockets and
 * files, and is thread-safe.
 *
 * <pre>{@code
 * try (LocalCluster cluster = LocalCluster.start(folder, Visits::new);
 *     TagmaClient client = cluster.connect()) {
 *   cluster.stopReplica(2);
 *   client.submit(Bytes.utf8("visits")).join();
 * }
 * }</pre>
 *
 * <p>A service that holds nothing but constants is metered, as its jar would be: each replica runs
 * a new instance of a second, instrumented copy of its class. That needs all of these:
 *
 * <ul>
 *   <li>No constructor of the class takes arguments. An anonymous or inner class gets what it
 *       captures as arguments.
 *   <li>Its fields, and the static fields of every class that it uses, are final and hold
 *       constants. That includes libraries, but not the JDK. A constant is a primitive, a
 *       {@code String}, {@code Bytes}, {@code BigInteger}, {@code BigDecimal}, {@code Duration},
 *       {@code Instant}, {@code Charset} or {@code Pattern}; a {@code List.of}, {@code Set.of} or
 *       {@code Map.of} of constants; or an enum, record or other object of yours whose fields all
 *       are final and hold constants.
 *   <li>Those fields have the same values in the copy.
 * </ul>
 *
 * <p>Any other service runs as the very object that the supplier gave, unmetered, so a test can set
 * it up and read its fields. A line in the process's output says why.
 */
public final class LocalCluster implements AutoCloseable {
  private final Path folder;
  private final Supplier<? extends Service> services;
  private final int size;
  private final Map<Integer, TagmaReplica> running = new TreeMap<>();

  private LocalCluster(Path folder, Supplier<? extends Service> services, int size) {
    this.folder = folder;
    this.services = services;
    this.size = size;
  }

  /**
   * Starts a cluster of three replicas on MinBFT with f=1. See {@link #start(Path, String, int,
   * Supplier)}.
   */
  public static LocalCluster start(Path folder, Supplier<? extends Service> services) {
    return start(folder, EnumNames.of(ProtocolKind.MINBFT), 1, services);
  }

  /**
   * Starts the cluster that a folder holds, with its existing data. If the folder holds no cluster,
   * one is first created there, on free ports.
   *
   * @param protocol the protocol's name, as on the command line
   * @param f how many replicas may be faulty at once
   * @param services creates a service each time that a replica starts
   * @throws IllegalArgumentException if the folder holds a cluster with another protocol or f
   */
  public static LocalCluster start(
      Path folder, String protocol, int f, Supplier<? extends Service> services) {
    ProtocolKind kind = EnumNames.choose(ProtocolKind.class, protocol);
    if (!Files.exists(folder.resolve(ClusterFile.NAME))) {
      String name = services.get().getClass().getName();
      try {
        ClusterCreator.create(
            folder,
            ClusterPlan.local(
                kind,
                f,
                name,
                new UsigKeys(UsigBackend.NONSECURE, UsigForm.defaultFor(kind)),
                Durability.SYNC));
      } catch (IOException e) {
        throw new UncheckedIOException("cannot make a cluster in " + folder, e);
      }
    }
    ClusterConfig found = ClusterFile.read(folder);
    if (found.protocol() != kind || found.f() != f) {
      throw new ConfigException(folder + " holds a cluster on " + EnumNames.of(found.protocol())
          + " with f=" + found.f());
    }
    LocalCluster cluster = new LocalCluster(folder, services, found.size());
    try {
      IntStream.range(0, found.size()).forEach(cluster::startReplica);
      return cluster;
    } catch (RuntimeException e) {
      cluster.close();
      throw e;
    }
  }

  /** Returns the number of replicas. Their ids count from 0. */
  public int size() {
    return size;
  }

  /** Returns a client's folder, to pass to {@link TagmaClient#connect(Path)}. */
  public Path clientFolder() {
    return folder.resolve(ClusterCreator.CLIENT);
  }

  /** Opens a new client, which the caller must close. */
  public TagmaClient connect() {
    return TagmaClient.connect(clientFolder());
  }

  /** Starts a replica that has stopped. Does nothing if the replica is running. */
  public synchronized void startReplica(int id) {
    TagmaReplica replica = running.get(Objects.checkIndex(id, size));
    if (replica == null || replica.stopped().isDone()) {
      running.put(
          id,
          new TagmaReplica(
              ReplicaFolder.in(folder, new ReplicaId(id)),
              ServiceSource.underTest(services.get())));
    }
  }

  /** Stops a replica, if it is running. Its data is kept. */
  public synchronized void stopReplica(int id) {
    TagmaReplica replica = running.remove(Objects.checkIndex(id, size));
    if (replica != null) {
      replica.close();
    }
  }

  /** Stops every replica. The cluster's folder is kept. */
  @Override
  public synchronized void close() {
    IntStream.range(0, size).forEach(this::stopReplica);
  }
}
