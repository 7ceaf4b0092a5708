package dev.tagma.internal.replica.env;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.disk.Disk;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.UsigOpener;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * Everything that a replica gets from outside: clocks, threads, storage and the trusted counter. A
 * server supplies real ones, and the simulator supplies simulated ones.
 *
 * @param timeoutMillis the base view-change timeout, which is how long an idle primary may keep a
 *     request waiting
 * @param stages creates a stage with the given name
 * @param verifiers how many stages check signatures
 * @param workers the threads that run commands in parallel
 * @param timer limits how long a call to the service may run
 * @param replyMark stores the last envelope that this replica may have replied to
 * @param damagedCopy the store that was last set aside as damaged, if any. A state transfer copies
 *     its undamaged parts
 * @param usig opens the trusted counter
 * @param usigState describes the trusted counter's condition for status replies
 * @param seeds supplies the random seed of each batch
 * @param supervisor runs the replica from one epoch to the next
 */
public record Environment(
    Clock clock,
    BatchClock batchClock,
    long timeoutMillis,
    Function<String, Stage> stages,
    int verifiers,
    Workers workers,
    CallTimer timer,
    ReplyMark.Storage replyMark,
    Disk disk,
    Log.Settings log,
    OrderedStore store,
    Optional<DamagedCopy> damagedCopy,
    ScrubSettings scrub,
    UsigOpener usig,
    Supplier<ToClient.UsigState> usigState,
    Supplier<Bytes> seeds,
    Supervisor supervisor,
    ReplicaListener listener) {
  public static final int DEFAULT_TIMEOUT_MILLIS = 2_000;

  /**
   * The owner of a {@code Replica}. A replica instance lasts for one epoch, and its supervisor
   * starts a new instance for the next.
   */
  public interface Supervisor {
    /**
     * Receives the epoch certificate, which proves that the current epoch has ended. It must not
     * block.
     */
    void onEpochCertificate(EpochCertificate certificate);

    /**
     * Returns the reason why this replica could not run in a proposed configuration, or empty if it
     * could. It may read files.
     */
    Optional<String> objection(ClusterConfig next);

    /** Returns the status of proactive recoveries, which outlast an epoch. */
    RecoveryStatus recovery();
  }
}
