package dev.tagma.internal.process;

import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A running replica, block server or archive provider. */
public interface Server extends AutoCloseable {
  /**
   * Returns a future that completes when the server has stopped. The future fails if the server
   * stopped itself because of an error, which it has then already logged.
   */
  CompletableFuture<@Nullable Void> stopped();

  @Override
  void close();
}
