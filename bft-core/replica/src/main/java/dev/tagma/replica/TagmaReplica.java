package dev.tagma.replica;

import dev.tagma.Service;
import dev.tagma.internal.server.ReplicaServer;
import dev.tagma.internal.server.RestartPolicy;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.service.ServiceSource;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One replica, running in this JVM. Its threads keep the JVM alive until it is closed. */
public final class TagmaReplica implements AutoCloseable {
  private final ReplicaServer server;

  TagmaReplica(Path folder, ServiceSource services) {
    server =
        ReplicaServer.start(ReplicaFolder.read(folder), services, RestartPolicy.NONE, () -> {});
  }

  /**
   * Starts a replica with the service that its configuration names, and returns once it listens.
   *
   * @param folder a replica's folder, such as {@code DIR/replica-0} after {@code tagma init DIR}
   * @throws IllegalArgumentException if the folder's settings or keys cannot be used
   * @throws IllegalStateException if its port or its data is in use, or its data is damaged
   */
  public static TagmaReplica start(Path folder) {
    return new TagmaReplica(folder, ServiceSource.configured());
  }

  /**
   * Starts a replica like {@link #start(Path)}, with a service object that the application has
   * created.
   *
   * <p>If the configuration pins no jar, the replica runs this very object, unmetered. The
   * application must then give every replica a service that behaves identically.
   *
   * <p>If the configuration pins a jar, the service must be of the configured class, and its class
   * files must equal those in the jar. From execution version 2 on, the replica then runs a new,
   * metered instance from the jar, as its peers do. So the object is refused unless it holds
   * nothing but constants, as {@link LocalCluster} defines that, since anything else would be lost.
   *
   * @throws IllegalArgumentException if the folder's settings or keys cannot be used, or the
   *     service does not match the pinned jar, or holds something that a new instance would lack
   */
  public static TagmaReplica start(Path folder, Service service) {
    return new TagmaReplica(folder, ServiceSource.supplied(service));
  }

  /**
   * Returns a future that completes when the replica has stopped. It completes normally if the
   * replica was closed, or has retired after a new epoch left it out. It completes exceptionally,
   * with the reason, if the replica stopped itself, for example because its disk failed.
   */
  public CompletableFuture<@Nullable Void> stopped() {
    return server.stopped();
  }

  /** Stops the replica, and returns once its port and its folder are free. */
  @Override
  public void close() {
    server.close();
  }
}
