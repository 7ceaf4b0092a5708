package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.state.Audit;
import dev.tagma.internal.state.DamagedCopy;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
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
 * The checkpoint stage: it computes a checkpoint's root, waits until that slot is stable, and
 * writes the state to the store. It works on one checkpoint at a time, so the tree is always the
 * store's. As the store's one writer, it also runs a state transfer.
 */
final class Checkpointer {
  /** The stages that follow. */
  interface Downstream {
    void hashed(Snapshot checkpoint);

    void stored(Snapshot checkpoint, Store.Pinned state);

    void fetched(Snapshot checkpoint, Store.Pinned state);

    void fetchStalled();

    /** Runs a task on the checkpoint stage, after those that wait. */
    void later(Runnable task);

    void fetchedSoFar(int percent);

    /**
     * Says that this replica's state at a slot is not the stable checkpoint's, and must be fetched.
     */
    void differed(long slot);

    void send(Principal peer, PeerMessage message);
  }

  private static final Logger LOG = LoggerFactory.getLogger(Replica.class);

  private record Frozen(long slot, Digest history, Writes writes) {}

  private final List<Principal> peers;
  private final long flushBytes;
  private final StoredState state;
  private final Monitor monitor;
  private final Environment.Keeper keeper;
  private final Downstream downstream;
  private final List<Consumer<Audit>> auditors = new ArrayList<>();
  private final Deque<Frozen> frozen = new ArrayDeque<>();

  /** The stable checkpoints above the stored one that this replica has heard of. */
  private final NavigableMap<Long, Snapshot> stable = new TreeMap<>();

  private StoredState.@Nullable Next hashed;

  private @Nullable StateFetcher fetcher;
  private long questions;

  /** Whether the log goes on from the stored state, and no transfer is replacing that. */
  private boolean hasState;

  /** It serves only the transfer that a replica starts with. */
  private Optional<DamagedCopy> damagedCopy;

  private boolean copyIsPosted;

  /** Whether what execution sends is of no use, until the state has been fetched. */
  private boolean differs;

  Checkpointer(
      Epochs epochs,
      ReplicaId self,
      Environment environment,
      Recovered recovered,
      Downstream downstream) {
    Cluster cluster = epochs.current();
    // At first the state may be only with the last epoch's executors, whatever they are now.
    Stream<ReplicaId> executors = Stream.concat(Stream.of(cluster), epochs.previous().stream())
        .flatMap(each -> each.executors().stream())
        .filter(replica -> replica.index() < cluster.size() && !replica.equals(self))
        .distinct();
    this.peers =
        Stream.<Principal>concat(executors, epochs.retired().keySet().stream()).toList();
    this.flushBytes = cluster.cadence().bytes();
    this.downstream = downstream;
    state = recovered.state();
    monitor = environment.monitor();
    keeper = environment.keeper();
    hasState = recovered.hasState();
    damagedCopy = environment.damagedCopy().filter(unused -> !hasState);
  }

  /** Hands over an audit of the stored checkpoint, as soon as there is a whole one. */
  void audit(Consumer<Audit> auditor) {
    if (hasState && !differs) {
      auditor.accept(new Audit(state.snapshot(), state.pin()));
    } else {
      auditors.add(auditor);
    }
  }

  void onFrozen(long slot, Digest history, Writes writes) {
    frozen.add(new Frozen(slot, history, writes));
    work();
  }

  /**
   * Forgets the checkpoints above a slot. It must come before any stable checkpoint of the history
   * that replaces them.
   */
  void rollBackTo(long slot) {
    frozen.removeIf(each -> each.slot() > slot);
    if (hashed != null && hashed.snapshot().slot() > slot) {
      hashed = null;
      downstream.hashed(state.snapshot());
    }
  }

  void onStable(Snapshot checkpoint) {
    stable.put(checkpoint.slot(), checkpoint);
    work();
  }

  /**
   * Fetches a stable checkpoint. What has been executed is stored first, so that it need not be
   * fetched.
   *
   * @param rest the writes after the last frozen ones. Execution must be suspended
   */
  void fetch(Snapshot target, Writes rest) {
    if (hashed != null) {
      state.storePartial(hashed.entries());
    }
    frozen.forEach(each -> state.storePartial(each.writes()));
    state.storePartial(rest);
    hasState = false;
    differs = false;
    frozen.clear();
    hashed = null;
    stable.headMap(target.slot(), true).clear();
    if (fetcher == null) {
      fetcher = new StateFetcher(diffTo(target), peers, downstream::send, () -> ++questions);
    } else {
      fetcher.diff().flush();
      fetcher.retarget(diffTo(target));
    }
    finishFetch();
  }

  void onStatePart(Principal peer, PeerMessage.StatePart part) {
    if (fetcher != null) {

      fetcher.receive(peer, part);
      finishFetch();
    }
  }

  void onTick() {
    if (fetcher != null) {
      fetcher.tick();
      postCopy();
      downstream.fetchedSoFar(fetcher.diff().percent());
      if (fetcher.isStalled()) {
        downstream.fetchStalled();
      }
    }
  }

  private StateDiff diffTo(Snapshot target) {
    return new StateDiff(state, target, flushBytes, damagedCopy);
  }

  /** The copy is read in short tasks, between which ticks and peers have their turns. */
  private void postCopy() {
    if (fetcher != null && fetcher.diff().canTryCopy() && !copyIsPosted) {
      copyIsPosted = true;
      downstream.later(() -> {
        copyIsPosted = false;
        if (fetcher != null) {
          fetcher.tryCopy();
          finishFetch();
        }
      });
    }
  }

  private void finishFetch() {
    postCopy();
    if (fetcher != null && fetcher.diff().isComplete()) {
      fetcher.diff().finish();
      LOG.info(
          "fetched the state of slot {}, in {} bytes", state.snapshot().slot(), fetcher.bytes());
      monitor.onFetched(fetcher.bytes());
      long bytes = fetcher.bytes();
      keeper.recovery().ifPresent(recovery -> recovery.onFetched(bytes));
      fetcher = null;
      hasState = true;
      damagedCopy.ifPresent(DamagedCopy::close);
      damagedCopy = Optional.empty();
      downstream.fetched(state.snapshot(), state.pin());
      auditors.forEach(this::audit);
      auditors.clear();
    }
  }

  private void work() {
    while (!differs && (hashed != null || !frozen.isEmpty())) {
      if (hashed == null) {
        Frozen next = frozen.remove();
        hashed = state.prepare(next.slot(), next.history(), next.writes());
        downstream.hashed(hashed.snapshot());
      }
      Snapshot own = hashed.snapshot();
      // A later stable checkpoint also makes this one final, though it cannot vouch for its root.
      if (stable.ceilingKey(own.slot()) == null || !agrees(own)) {
        return;
      }
      state.store(hashed);
      hashed = null;
      stable.headMap(own.slot(), true).clear();
      downstream.stored(own, state.pin());
    }
  }

  private boolean agrees(Snapshot own) {
    // A service that writes other amounts here than elsewhere also moves the checkpoints' slots.
    for (Snapshot agreed :
        stable.subMap(state.snapshot().slot(), false, own.slot(), true).values()) {
      monitor.onRootChecked(agreed.slot(), agreed.equals(own));
      if (!agreed.equals(own)) {
        LOG.error(
            "this replica's state at slot {} differs from the one that the cluster agreed on, and is replaced by that. Is the service deterministic?",
            agreed.slot());
        differs = true;
        keeper.recovery().ifPresent(Recovery::onDiffered);
        downstream.differed(agreed.slot());
        return false;
      }
    }
    return true;
  }
}
