package dev.tagma.internal.bench;

import dev.tagma.client.TagmaClient;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** The calls that the clients of a benchmark make. */
public interface Workload {
  /** Writes the state that the workload's calls expect. It runs once, before the first call. */
  default void prepare(TagmaClient client) {}

  /**
   * Makes one call. The returned future fails if the reply is not the expected one. Thread-safe.
   */
  CompletableFuture<?> call(TagmaClient client);

  /**
   * Returns a warning about the calls since this was last called, if there is one. It throws if
   * their figures would be meaningless.
   */
  default Optional<String> checkRun() {
    return Optional.empty();
  }

  /** Deletes what {@link #prepare} has written, from a cluster that outlives the benchmark. */
  default void cleanUp(TagmaClient client) {}
}
