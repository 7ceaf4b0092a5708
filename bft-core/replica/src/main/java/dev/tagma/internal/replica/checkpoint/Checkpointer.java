package dev.tagma.internal.replica.checkpoint;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.replica.env.RecoveryStatus;
import dev.tagma.internal.replica.env.ReplicaListener;
import dev.tagma.internal.replica.history.ReplayedLog;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.StateVerifier;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.store.DamagedCopy;
import dev.tagma.internal.store.OrderedStore;
import dev.tagma.internal.store.Writes;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The checkpoint stage: it computes a checkpoint's state root, waits until the checkpoint's slot is
 * stable, and writes the state to the store. It works on one checkpoint at a time, so each root is
 * computed on the Merkle tree that the store holds. As the store's only writer, it also runs state
 * transfers.
 *
 * <p>See sections 4.4 and 6.2 of the PBFT paper (Castro and Liskov, 2002). Unlike there, a
 * checkpoint falls due after a number of bytes as well as after a number of slots.
 */
public final class Checkpointer {
  /** The calls by which the checkpoint stage reaches the other stages. */
  public interface Downstream {
    /** Reports this replica's latest checkpoint, once its state root has been computed. */
    void onCheckpointHashed(CheckpointId checkpoint);

    /** Reports that the store holds a checkpoint. The receiver must close {@code state}. */
    void onCheckpointStored(CheckpointId checkpoint, OrderedStore.Pinned state);

    /**
     * Reports that a state transfer has completed a checkpoint. The receiver must close
     * {@code state}.
     */
    void onCheckpointFetched(CheckpointId checkpoint, OrderedStore.Pinned state);

    /**
     * Reports that peers are not serving the checkpoint that is being fetched, so a newer one
     * should be tried.
     */
    void onFetchStalled();

    /** Runs a task on the checkpoint stage, after the tasks that are queued there. */
    void postToCheckpointStage(Runnable task);

    void onFetchProgress(int percent);

    /**
     * Reports that this replica's state at a slot differs from the stable checkpoint's, so the
     * state must be fetched.
     */
    void onStateDiverged(long slot);

    void send(Principal peer, PeerMessage message);
  }

  private static final Logger LOG = LoggerFactory.getLogger(Checkpointer.class);

  /**
   * A checkpoint that execution has reached, and whose root has not been computed yet. It holds the
   * writes since the checkpoint before it, which are <i>frozen</i>: later slots no longer add to
   * them.
   */
  private record FrozenCheckpoint(long slot, Digest history, Writes writes) {}

  /**
   * The peers that a state transfer asks: the executors of this epoch and the last, and the
   * retiring replicas.
   */
  private final List<Principal> peers;

  private final long flushBytes;
  private final StoredState state;
  private final ReplicaListener replicaListener;
  private final RecoveryStatus recovery;
  private final Downstream downstream;
  /** The scrubs that wait for a state transfer to end. */
  private final List<Consumer<StateVerifier>> waitingScrubs = new ArrayList<>();

  private final Deque<FrozenCheckpoint> frozen = new ArrayDeque<>();

  /** The known stable checkpoints above the stored checkpoint, by slot. */
  private final NavigableMap<Long, CheckpointId> stableCheckpoints = new TreeMap<>();

  /**
   * The checkpoint whose root has been computed, and which waits to become stable before it is
   * stored.
   */
  private StoredState.@Nullable NextCheckpoint hashed;

  private @Nullable StateFetcher fetcher;
  private long lastRequestId;

  /**
   * Whether the store holds a complete state from which the log continues. It is false during a
   * state transfer.
   */
  private boolean hasState;

  /**
   * The damaged store that this replica gave up, from which sound pieces can be copied. Only the
   * state transfer that a replica starts with uses it.
   */
  private Optional<DamagedCopy> damagedCopy;

  private boolean isCopyStepPosted;

  /**
   * Whether this replica's state has differed from a stable checkpoint's. No checkpoint is then
   * hashed or stored until the state has been fetched.
   */
  private boolean hasDiverged;

  public Checkpointer(
      EpochChain epochs,
      ReplicaId self,
      ReplicaListener listener,
      RecoveryStatus recovery,
      Optional<DamagedCopy> damagedCopy,
      ReplayedLog replayed,
      Downstream downstream) {
    ClusterConfig cluster = epochs.current();
    // Early in an epoch, only the last epoch's executors may have the state, even if they are
    // witnesses or retiring now.
    Stream<ReplicaId> executors = Stream.concat(Stream.of(cluster), epochs.previous().stream())
        .flatMap(each -> each.executors().stream())
        .filter(replica -> replica.index() < cluster.size() && !replica.equals(self))
        .distinct();
    this.peers =
        Stream.<Principal>concat(executors, epochs.retired().keySet().stream()).toList();
    this.flushBytes = cluster.checkpointInterval().bytes();
    this.downstream = downstream;
    state = replayed.state();
    replicaListener = listener;
    this.recovery = recovery;
    hasState = replayed.hasState();
    this.damagedCopy = damagedCopy.filter(unused -> !hasState);
  }

  /**
   * Gives a scrub a verifier of the stored checkpoint: at once, or after the state transfer if the
   * store holds no complete and agreed state.
   */
  public void supplyVerifier(Consumer<StateVerifier> scrub) {
    if (hasState && !hasDiverged) {
      scrub.accept(new StateVerifier(state.checkpoint(), state.pin()));
    } else {
      waitingScrubs.add(scrub);
    }
  }

  /**
   * Queues a checkpoint that execution has reached, with the writes since the checkpoint before it.
   */
  public void onFrozen(long slot, Digest history, Writes writes) {
    frozen.add(new FrozenCheckpoint(slot, history, writes));
    hashAndStore();
  }

  /**
   * Forgets the checkpoints above a slot, which execution has rolled back. This must be called
   * before {@link #onStable} reports any checkpoint of the history that replaces them.
   */
  public void rollBackTo(long slot) {
    frozen.removeIf(each -> each.slot() > slot);
    if (hashed != null && hashed.checkpoint().slot() > slot) {
      hashed = null;
      downstream.onCheckpointHashed(state.checkpoint());
    }
  }

  public void onStable(CheckpointId checkpoint) {
    stableCheckpoints.put(checkpoint.slot(), checkpoint);
    hashAndStore();
  }

  /**
   * Starts a state transfer to a stable checkpoint, or switches the running transfer to that
   * checkpoint. Everything that has been executed is stored first, so that it need not be fetched.
   * Execution must be suspended.
   *
   * @param unfrozenWrites the writes since the last checkpoint that execution has passed to
   *     {@link #onFrozen}
   */
  public void fetch(CheckpointId target, Writes unfrozenWrites) {
    if (hashed != null) {
      state.storePartial(hashed);
    }
    frozen.forEach(each -> state.storePartial(each.writes()));
    state.storePartial(unfrozenWrites);
    hasState = false;
    hasDiverged = false;
    frozen.clear();
    hashed = null;
    stableCheckpoints.headMap(target.slot(), true).clear();
    if (fetcher == null) {
      fetcher = new StateFetcher(diffTo(target), peers, downstream::send, () -> ++lastRequestId);
    } else {
      fetcher.diff().flush();
      fetcher.retarget(diffTo(target));
    }
    advanceFetch();
  }

  public void onStatePart(Principal peer, PeerMessage.StatePart part) {
    if (fetcher != null) {

      fetcher.receive(peer, part);
      advanceFetch();
    }
  }

  public void onTick() {
    if (fetcher != null) {
      fetcher.tick();
      postCopyStep();
      downstream.onFetchProgress(fetcher.diff().percent());
      if (fetcher.isStalled()) {
        downstream.onFetchStalled();
      }
    }
  }

  private StateDiff diffTo(CheckpointId target) {
    return new StateDiff(state, target, flushBytes, damagedCopy);
  }

  /**
   * Queues one step of copying from the damaged store, if there is anything to look for. The steps
   * are short, so that ticks and peers' answers are handled between them.
   */
  private void postCopyStep() {
    if (fetcher != null && fetcher.diff().canSearchDamagedCopy() && !isCopyStepPosted) {
      isCopyStepPosted = true;
      downstream.postToCheckpointStage(() -> {
        isCopyStepPosted = false;
        if (fetcher != null) {
          fetcher.tryCopy();
          advanceFetch();
        }
      });
    }
  }

  /**
   * Continues copying from the damaged store, and ends the state transfer if no piece is missing.
   */
  private void advanceFetch() {
    postCopyStep();
    if (fetcher != null && fetcher.diff().isComplete()) {
      fetcher.diff().finish();
      LOG.info(
          "fetched the state of slot {}, in {} bytes", state.checkpoint().slot(), fetcher.bytes());
      replicaListener.onFetched(fetcher.bytes());
      recovery.onFetched(fetcher.bytes());
      fetcher = null;
      hasState = true;
      damagedCopy.ifPresent(DamagedCopy::close);
      damagedCopy = Optional.empty();
      downstream.onCheckpointFetched(state.checkpoint(), state.pin());
      waitingScrubs.forEach(this::supplyVerifier);
      waitingScrubs.clear();
    }
  }

  /**
   * Hashes and stores the frozen checkpoints in order, until one of them has to wait to become
   * stable.
   */
  private void hashAndStore() {
    while (!hasDiverged && (hashed != null || !frozen.isEmpty())) {
      if (hashed == null) {
        FrozenCheckpoint next = frozen.remove();
        hashed = state.computeNext(next.slot(), next.history(), next.writes());
        downstream.onCheckpointHashed(hashed.checkpoint());
      }
      CheckpointId own = hashed.checkpoint();
      // A later stable checkpoint also makes this checkpoint's slot final, although it says nothing
      // about this state root.
      if (stableCheckpoints.ceilingKey(own.slot()) == null || !matchesStableCheckpoints(own)) {
        return;
      }
      state.store(hashed);
      hashed = null;
      stableCheckpoints.headMap(own.slot(), true).clear();
      downstream.onCheckpointStored(own, state.pin());
    }
  }

  /**
   * Compares this replica's checkpoint with the stable checkpoints up to its slot. On a mismatch it
   * has the state fetched, and returns false.
   */
  private boolean matchesStableCheckpoints(CheckpointId own) {
    // The bytes that a service writes decide when a checkpoint is due. So a stable checkpoint at a
    // slot where this replica took none is a mismatch too.
    for (CheckpointId agreed : stableCheckpoints
        .subMap(state.checkpoint().slot(), false, own.slot(), true)
        .values()) {
      replicaListener.onRootChecked(agreed.slot(), agreed.equals(own));
      if (!agreed.equals(own)) {
        LOG.error(
            "this replica's state at slot {} differs from the one that the cluster agreed on, and is replaced by that. Is the service deterministic?",
            agreed.slot());
        hasDiverged = true;
        recovery.onStateDiverged();
        downstream.onStateDiverged(agreed.slot());
        return false;
      }
    }
    return true;
  }
}
