package dev.tagma.internal.bench;

import dev.tagma.client.TagmaClient;
import java.util.concurrent.CompletableFuture;

/** The calls that the clients of a benchmark make. */
public interface Workload {
  /** Returns the name of the built-in service that the cluster must run for this workload. */
  String service();

  /** Writes the state that the workload's calls expect. It runs once, before the first call. */
  default void prepare(TagmaClient client) {}

  /**
   * Makes one call. The returned future fails if the reply is not the expected one. Thread-safe.
   */
  CompletableFuture<?> call(TagmaClient client);
}
