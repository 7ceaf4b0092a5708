package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.Store;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.state.Writes;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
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
  private final Downstream downstream;
  private final Deque<Frozen> frozen = new ArrayDeque<>();

  /** The stable checkpoints above the stored one that this replica has heard of. */
  private final NavigableMap<Long, Snapshot> stable = new TreeMap<>();

  private StoredState.@Nullable Next hashed;

  private @Nullable StateFetcher fetcher;
  private long questions;

  /** Whether what execution sends is of no use, until the state has been fetched. */
  private boolean differs;

  Checkpointer(Epochs epochs, ReplicaId self, StoredState state, Downstream downstream) {
    Cluster cluster = epochs.current();
    // At first the state may be only with the last epoch's executors, whatever they are now.
    Stream<ReplicaId> executors = Stream.concat(Stream.of(cluster), epochs.previous().stream())
        .flatMap(each -> each.executors().stream())
        .filter(replica -> replica.index() < cluster.size() && !replica.equals(self))
        .distinct();
    this.peers =
        Stream.<Principal>concat(executors, epochs.retired().keySet().stream()).toList();
    this.flushBytes = cluster.cadence().bytes();
    this.state = state;
    this.downstream = downstream;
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
    differs = false;
    frozen.clear();
    hashed = null;
    stable.headMap(target.slot(), true).clear();
    if (fetcher == null) {
      fetcher = new StateFetcher(
          new StateDiff(state, target, flushBytes), peers, downstream::send, () -> ++questions);
    } else {
      fetcher.diff().flush();
      fetcher.retarget(new StateDiff(state, target, flushBytes));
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
      downstream.fetchedSoFar(fetcher.diff().percent());
      if (fetcher.isStalled()) {
        downstream.fetchStalled();
      }
    }
  }

  private void finishFetch() {
    if (fetcher != null && fetcher.diff().isComplete()) {
      fetcher.diff().finish();
      LOG.info(
          "fetched the state of slot {}, in {} bytes", state.snapshot().slot(), fetcher.bytes());
      fetcher = null;
      downstream.fetched(state.snapshot(), state.pin());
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
      if (!agreed.equals(own)) {
        LOG.error(
            "this replica's state at slot {} differs from the one that the cluster agreed on, and is replaced by that. Is the service deterministic?",
            agreed.slot());
        differs = true;
        downstream.differed(agreed.slot());
        return false;
      }
    }
    return true;
  }
}
