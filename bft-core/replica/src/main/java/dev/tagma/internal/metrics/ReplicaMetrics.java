package dev.tagma.internal.metrics;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.env.ReplicaListener;
import java.util.function.IntSupplier;
import java.util.function.Supplier;

/**
 * Receives every event that is measured in a replica's process. One instance serves all epochs.
 * Thread-safe.
 */
public interface ReplicaMetrics extends ReplicaListener {

  /**
   * Reports that the replica is starting as a member of an epoch.
   *
   * @param counter supplies the current state of the replica's trusted counter
   */
  default void onMemberStarted(ClusterConfig cluster, Supplier<ToClient.UsigState> counter) {}

  /** Reports that the replica has stopped running as a member of its epoch. */
  default void onMemberStopped() {}

  /** Reports a new stage, with a supplier of the number of tasks in its queue. */
  default void onStage(String name, IntSupplier queued) {}

  /** Reports that the stored state was found to be damaged. */
  default void onDamage() {}

  /**
   * Reports whether a recovery is running.
   *
   * @param endedMillis when the last recovery ended, in milliseconds since 1970, or 0 if none has
   */
  default void onRecovery(boolean running, long endedMillis) {}

  /** Reports how long one sync of the log took. */
  default void onSync(long nanos) {}

  /** Reports how long the trusted counter took to create one USIG certificate. */
  default void onCreateUi(long nanos) {}
}
