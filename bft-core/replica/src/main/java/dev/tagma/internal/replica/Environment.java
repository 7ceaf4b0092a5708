package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.abort.ReplyMark;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.log.Disk;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.stage.CallTimer;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.stage.Workers;
import dev.tagma.internal.state.DamagedCopy;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.util.Clock;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.LongFunction;
import java.util.function.Supplier;

/**
 * All that a replica gets from outside.
 *
 * @param timeoutMillis how long an idle primary may keep a request waiting
 * @param stages makes a stage with a name
 * @param verifiers how many stages check signatures
 * @param workers run commands in parallel
 * @param timer limits how long a call of the service runs
 * @param damagedCopy the store that was last given up, if there is one
 * @param usig opens the counter, given the last value that the log shows certified
 * @param seeds gives the random seed of a batch
 * @param keeper what runs the replica from one epoch to the next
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
    Store store,
    Optional<DamagedCopy> damagedCopy,
    Scrubber.Settings scrub,
    LongFunction<Usig> usig,
    Supplier<ToClient.UsigState> usigState,
    Supplier<Bytes> seeds,
    Keeper keeper,
    Monitor monitor) {
  public static final int DEFAULT_TIMEOUT_MILLIS = 2_000;

  /** Runs a replica anew for each epoch. */
  public interface Keeper {
    /** Takes the proof that the epoch has ended. It must not block. */
    void onHandover(Handover handover);

    /** Returns why this replica could not run in a configuration. It may read files. */
    Optional<String> objection(Cluster next);

    /**
     * Returns the recovery that this replica has been restarted for, until it ends. It must not
     * block.
     */
    Optional<Recovery> recovery();

    /** Answers an admin. It must not wait for the replica's stages. */
    AdminMessage.RecoveryState onAsked(AdminMessage.AskRecovery question);
  }
}
