package dev.tagma.internal.cli;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.server.ClusterCreator;
import dev.tagma.internal.server.ClusterPlan;
import dev.tagma.internal.util.Folders;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * A cluster of real processes in a temporary folder. It is gone when this is closed or the JVM
 * ends.
 */
final class TemporaryCluster implements AutoCloseable {
  /** What is done with the cluster. */
  interface Use {
    void on(TemporaryCluster cluster) throws Exception;
  }

  private @Nullable Path folder;
  private @Nullable LocalMembers members;
  private volatile boolean interrupted;

  private TemporaryCluster() {}

  static void run(ClusterPlan plan, Use use) throws Exception {
    TemporaryCluster cluster = new TemporaryCluster();
    Runtime.getRuntime().addShutdownHook(new Thread(cluster::interrupt));
    try (cluster) {
      cluster.start(plan);
      use.on(cluster);
    } catch (Exception e) {
      if (!cluster.interrupted) {
        throw e;
      }
      // The failure is only what Ctrl-C did to the replicas, and the JVM is about to end.
      Thread.currentThread().join();
    }
  }

  private void interrupt() {
    interrupted = true;
    close();
  }

  /** Holds the lock throughout, so that the clean-up never runs while something is being made. */
  private synchronized void start(ClusterPlan plan) throws IOException, InterruptedException {
    if (interrupted) {
      throw new InterruptedException();
    }
    folder = Files.createTempDirectory("tagma-");
    ClusterCreator.create(folder, plan);
    members = LocalMembers.toStart(folder);
    members.start(true);
  }

  synchronized void restart(int replica) throws IOException, InterruptedException {
    if (interrupted) {
      throw new InterruptedException();
    }
    requireNonNull(members).replicas().restart(replica, true);
  }

  synchronized Path folder() {
    return requireNonNull(folder);
  }

  Path clientFolder() {
    return folder().resolve(ClusterCreator.CLIENT);
  }

  synchronized ProcessHandle process(int replica) throws IOException {
    return requireNonNull(members).replicas().processes().get(replica).handle().orElseThrow();
  }

  /** Throws if a replica or a counter has ended. */
  synchronized void checkAlive() throws IOException {
    for (LocalProcess process : requireNonNull(members).all()) {
      process.checkAlive();
    }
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
