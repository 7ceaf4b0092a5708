package dev.tagma.internal.bench;

import dev.tagma.client.TagmaClient;
import java.util.concurrent.CompletableFuture;

/** What the clients of a benchmark ask for. */
public interface Workload {
  /** Returns the name of the built-in service that it needs. */
  String service();

  /** Writes the state that its calls expect. */
  default void prepare(TagmaClient client) {}

  /** Makes a call, whose future fails if the reply is not as expected. Thread-safe. */
  CompletableFuture<?> call(TagmaClient client);
}
