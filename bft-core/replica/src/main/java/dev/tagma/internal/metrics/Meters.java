package dev.tagma.internal.metrics;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.Monitor;
import java.util.function.IntSupplier;
import java.util.function.Supplier;

/** Takes all that is measured of a replica's process, over all its epochs. Thread-safe. */
public interface Meters extends Monitor {

  /** Says that the replica is starting as a member of an epoch. */
  default void enter(Cluster cluster, Supplier<ToClient.UsigState> counter) {}

  /** Says that it has closed that role. */
  default void leave() {}

  default void onStage(String name, IntSupplier queued) {}

  /** Says that the stored state has been found damaged. */
  default void onDamage() {}

  /** Says whether a recovery is going on, and when the last one ended, or 0. */
  default void onRecovery(boolean running, long endedMillis) {}

  default void onSync(long nanos) {}

  default void onUi(long nanos) {}
}
