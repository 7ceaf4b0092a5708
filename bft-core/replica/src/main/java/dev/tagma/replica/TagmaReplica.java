package dev.tagma.replica;

import dev.tagma.Service;
import dev.tagma.internal.server.ReplicaFolder;
import dev.tagma.internal.server.ReplicaServer;
import dev.tagma.internal.server.Restarter;
import dev.tagma.internal.server.ServiceSource;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One replica, running in this JVM. Its threads keep the JVM alive until it is closed. */
public final class TagmaReplica implements AutoCloseable {
  private final ReplicaServer server;

  TagmaReplica(Path folder, ServiceSource services) {
    server = ReplicaServer.start(ReplicaFolder.read(folder), services, Restarter.NONE, () -> {});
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
   * Starts a replica like {@link #start(Path)}, with a service that the application has made.
   *
   * <p>If the configuration pins no jar, the replica runs this very object, unmetered. It is up to
   * the application to give every replica one that behaves the same.
   *
   * <p>If it pins a jar, the service must be of the configured class, with the class files that the
   * jar has. From execution version 2 on, the replica then runs a new, metered instance from the
   * jar, as its peers do. So the class may have no constructor with arguments, and only final
   * fields.
   *
   * @throws IllegalArgumentException also if the service does not match the pinned jar
   */
  public static TagmaReplica start(Path folder, Service service) {
    return new TagmaReplica(folder, ServiceSource.supplied(service));
  }

  /**
   * Returns a future that completes when the replica has stopped: normally once it is closed or an
   * epoch has retired it, and with the reason if it stopped itself, as it does when its disk fails.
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
