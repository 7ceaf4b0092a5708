package dev.tagma.internal.cli;

import static java.util.Objects.requireNonNull;

import dev.tagma.Caller;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.server.Founders;
import dev.tagma.internal.util.Folders;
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
 * A cluster of real processes in a temporary folder. It is gone when this is closed or the JVM
 * ends.
 */
public final class TemporaryCluster implements AutoCloseable {
  /** What is done with the cluster. */
  interface Use {
    void on(TemporaryCluster cluster) throws Exception;
  }

  private final List<Path> furtherClients = new ArrayList<>();
  private final Set<LocalProcess> killed = new HashSet<>();
  private @Nullable Path folder;
  private @Nullable LocalMembers members;
  private volatile boolean interrupted;

  private TemporaryCluster() {}

  static void run(ClusterPlan plan, Use use) throws Exception {
    run(plan, 0, use);
  }

  /** Does the same, with so many further clients, each with keys of its own. */
  static void run(ClusterPlan plan, int clients, Use use) throws Exception {
    TemporaryCluster cluster = new TemporaryCluster();
    Runtime.getRuntime().addShutdownHook(new Thread(cluster::interrupt));
    try (cluster) {
      cluster.start(plan, clients);
      use.on(cluster);
    } catch (Exception e) {
      if (!cluster.interrupted) {
        throw e;
      }
      // The failure is only what Ctrl-C did to the replicas, and the JVM is about to end.
      Thread.currentThread().join();
    }
  }

  /** Starts one that the caller closes. Its processes end with this JVM in any case. */
  public static TemporaryCluster start(ClusterPlan plan) throws IOException, InterruptedException {
    TemporaryCluster cluster = new TemporaryCluster();
    try {
      cluster.start(plan, 0);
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

  /** Holds the lock throughout, so that the clean-up never runs while something is being made. */
  private synchronized void start(ClusterPlan plan, int clients)
      throws IOException, InterruptedException {
    if (interrupted) {
      throw new InterruptedException();
    }
    folder = Files.createTempDirectory("tagma-");
    List<Cluster.Client> admitted = new ArrayList<>();
    for (int i = 0; i < clients; i++) {
      ClientId id = new ClientId("load-" + i);
      Path path = Files.createDirectory(folder.resolve(id.name()));
      ClientFolder.writeSettings(path, id);
      admitted.add(new Cluster.Client(
          id, Caller.Role.READ_WRITE, new KeyFolder(path).generate(id.toString())));
      furtherClients.add(path);
    }
    ClusterCreator.create(folder, plan, new Founders(List.of(), admitted), Optional.empty());
    for (Path path : furtherClients) {
      Files.copy(folder.resolve(ClusterFile.NAME), path.resolve(ClusterFile.NAME));
    }
    members = LocalMembers.toStart(folder);
    members.start(true);
  }

  synchronized void restart(int replica) throws IOException, InterruptedException {
    if (interrupted) {
      throw new InterruptedException();
    }
    requireNonNull(members).replicas().restart(replica, true);
  }

  public synchronized Path folder() {
    return requireNonNull(folder);
  }

  public Path clientFolder() {
    return folder().resolve(ClusterCreator.CLIENT);
  }

  synchronized ProcessHandle process(int replica) throws IOException {
    return requireNonNull(members).replicas().processes().get(replica).handle().orElseThrow();
  }

  synchronized List<Path> furtherClients() {
    return List.copyOf(furtherClients);
  }

  /** Ends a replica for good. */
  public synchronized void kill(int replica) {
    LocalProcess process = requireNonNull(members).replicas().processes().get(replica);
    process.kill();
    killed.add(process);
  }

  /**
   * Returns the replicas and counters by their folders' names. It throws if one has ended by
   * itself.
   */
  synchronized Map<String, ProcessHandle> processes() throws IOException {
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
