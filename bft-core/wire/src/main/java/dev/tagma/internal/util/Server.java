package dev.tagma.internal.util;

import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A replica, a block server or a provider that is running. */
public interface Server extends AutoCloseable {
  /** Completes when it has stopped, and fails if it stopped itself. It has then logged why. */
  CompletableFuture<@Nullable Void> stopped();

  @Override
  void close();
}
