package dev.tagma.internal.cli.launcher;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.folder.Folders;
import dev.tagma.internal.server.setup.ClusterCreator;
import dev.tagma.internal.server.setup.ClusterPlan;
import dev.tagma.internal.server.setup.InitialMembers;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * A cluster of real processes in a temporary folder, for demos and benchmarks. The processes are
 * killed and the folder is deleted when this object is closed, or when the JVM ends during
 * {@link #run}.
 */
public final class TemporaryCluster implements AutoCloseable {
  /** An action that uses a running temporary cluster. */
  public interface Action {
    void run(TemporaryCluster cluster) throws Exception;
  }

  /** The folders of the clients that were made in addition to the cluster's usual ones. */
  private final List<Path> extraClients = new ArrayList<>();
  /** The replicas that were killed on purpose, and whose end is therefore not an error. */
  private final Set<LocalProcess> killed = new HashSet<>();

  private @Nullable Path folder;
  private @Nullable LocalMembers members;
  /** Whether the JVM is shutting down, as after Ctrl-C. */
  private volatile boolean interrupted;

  private TemporaryCluster() {}

  public static void run(ClusterPlan plan, Action action) throws Exception {
    run(plan, 0, action);
  }

  /**
   * Starts a cluster, runs an action on it, and removes it. The cluster gets {@code clients} extra
   * clients, each with keys of its own.
   */
  public static void run(ClusterPlan plan, int clients, Action action) throws Exception {
    TemporaryCluster cluster = new TemporaryCluster();
    Runtime.getRuntime().addShutdownHook(new Thread(cluster::interrupt));
    try (cluster) {
      cluster.launch(plan, clients);
      action.run(cluster);
    } catch (Exception e) {
      if (!cluster.interrupted) {
        throw e;
      }
      // Ctrl-C has killed the replicas, which caused this exception. Do not report it, and wait for
      // the JVM to end.
      Thread.currentThread().join();
    }
  }

  /** Starts a cluster that the caller must close. Its processes end with this JVM in any case. */
  public static TemporaryCluster start(ClusterPlan plan) throws IOException, InterruptedException {
    return start(plan, 0);
  }

  /** Does the same, and gives the cluster {@code clients} extra clients. */
  public static TemporaryCluster start(ClusterPlan plan, int clients)
      throws IOException, InterruptedException {
    TemporaryCluster cluster = new TemporaryCluster();
    try {
      cluster.launch(plan, clients);
      return cluster;
    } catch (IOException | InterruptedException | RuntimeException e) {
      cluster.close();
      throw e;
    }
  }

  private void interrupt() {
    interrupted = true;
    close();
  }

  /**
   * Makes the cluster and starts its processes. It is synchronized so that the shutdown hook cannot
   * clean up while files or processes are still being made.
   */
  private synchronized void launch(ClusterPlan plan, int clients)
      throws IOException, InterruptedException {
    if (interrupted) {
      throw new InterruptedException();
    }
    folder = Files.createTempDirectory("tagma-");
    List<ClusterConfig.Client> admitted = new ArrayList<>();
    for (int i = 0; i < clients; i++) {
      ClientId id = new ClientId("load-" + i);
      Path path = Files.createDirectory(folder.resolve(id.name()));
      ClientFolder.writeSettings(path, id);
      admitted.add(new ClusterConfig.Client(
          id, Caller.Role.READ_WRITE, new KeyFolder(path).generate(id.toString())));
      extraClients.add(path);
    }
    ClusterCreator.create(
        folder,
        plan,
        new InitialMembers(List.of(), admitted),
        Optional.empty(),
        ExecutionRules.LATEST);
    for (Path path : extraClients) {
      Files.copy(folder.resolve(ClusterFile.NAME), path.resolve(ClusterFile.NAME));
    }
    members = LocalMembers.toStart(folder);
    members.start(true);
  }

  public synchronized void restart(int replica) throws IOException, InterruptedException {
    if (interrupted) {
      throw new InterruptedException();
    }
    requireNonNull(members).replicas().restart(replica, true);
    killed.remove(members.replicas().processes().get(replica));
  }

  public synchronized Path folder() {
    return requireNonNull(folder);
  }

  public Path clientFolder() {
    return folder().resolve(ClusterCreator.CLIENT);
  }

  public synchronized ProcessHandle process(int replica) throws IOException {
    return requireNonNull(members).replicas().processes().get(replica).handle().orElseThrow();
  }

  public synchronized List<Path> extraClients() {
    return List.copyOf(extraClients);
  }

  /** Kills a replica on purpose, so that {@link #processes} leaves it out until it restarts. */
  public synchronized void kill(int replica) {
    LocalProcess process = requireNonNull(members).replicas().processes().get(replica);
    process.kill();
    killed.add(process);
  }

  /**
   * Returns the running replicas and counters, by the names of their folders. It throws if any has
   * ended without being killed on purpose.
   */
  public synchronized Map<String, ProcessHandle> processes() throws IOException {
    Map<String, ProcessHandle> processes = new TreeMap<>();
    for (LocalProcess process : requireNonNull(members).all()) {
      if (!killed.contains(process)) {
        process.checkAlive();
        processes.put(process.name(), process.handle().orElseThrow());
      }
    }
    return processes;
  }

  @Override
  public synchronized void close() {
    try {
      if (members != null) {
        members.all().forEach(LocalProcess::kill);
      }
      if (folder != null && Files.exists(folder)) {
        Folders.delete(folder);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
