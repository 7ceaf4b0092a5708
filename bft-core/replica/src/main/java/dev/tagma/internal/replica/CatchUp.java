package dev.tagma.internal.replica;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cadence;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.Trail;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Brings a replica's history up to a stable checkpoint, when the protocol's messages for those
 * slots are gone, or its own uncommitted slots are of a view that lost. Any peer may list the
 * batches: the list counts only if it hashes to the checkpoint's history.
 */
final class CatchUp {
  private static final int PATIENCE_TICKS = 6;

  /** After so many questions in vain, the peers are taken to have dropped the slots. */
  private static final int QUESTIONS = 4;

  /** However steadily it goes. The one peer that has the slots may be dripping them on purpose. */
  private static final int MAX_TICKS = 200;

  /** No replica's log reaches back further than this from a checkpoint that it has signed. */
  private static final int LOGGED_WINDOWS =
      LogKeeper.RETAINED_WINDOWS + OrderHost.UNSTORED_WINDOWS + 1;

  private final long loggedSlots;
  private final Ledger ledger;
  private final Outbox outbox;
  private final Peers peers;
  private final BatchExchange batches;
  private final ExecutionFeed feed;

  /** Stable checkpoints that the history has not reached. */
  private final NavigableMap<Long, Snapshot> ahead = new TreeMap<>();

  /** Listing and checking slots is costly, so each peer may have each done once a tick. */
  private final Set<ReplicaId> served = new HashSet<>();

  private final Set<ReplicaId> heard = new HashSet<>();

  /** Slots that are known to be final. */
  private @Nullable Trail certified;

  private long committedAtLastTick;
  private int stalledTicks;

  /** The slot that it is being timed to, and for how long it has been. */
  private long goal;

  private int ticksToGoal;

  CatchUp(
      Cadence cadence,
      Ledger ledger,
      Outbox outbox,
      Peers peers,
      BatchExchange batches,
      ExecutionFeed feed) {
    loggedSlots = (long) LOGGED_WINDOWS * cadence.window();
    this.ledger = ledger;
    this.outbox = outbox;
    this.peers = peers;
    this.batches = batches;
    this.feed = feed;
  }

  void add(Snapshot stable) {
    ahead.put(stable.slot(), stable);
    ahead.headMap(stable.slot() - PeerMessage.MAX_HISTORY_SLOTS).clear();
  }

  boolean isBehind() {
    return !ahead.isEmpty();
  }

  /** Returns whether the history is short of a stable checkpoint, and is not getting there soon. */
  boolean isStuck() {
    return stalledTicks > QUESTIONS * PATIENCE_TICKS || ticksToGoal > MAX_TICKS || isOutOfReach();
  }

  /**
   * Returns whether a stable checkpoint is so far ahead that no peer's log leads there from here.
   */
  boolean isOutOfReach() {
    return ahead.higherKey(feed.committed() + loggedSlots) != null;
  }

  /**
   * Commits the final slots whose batches are here, and reports the checkpoints that the history
   * reaches.
   */
  void advance(BooleanSupplier hasRoom) {
    while (certified != null
        && feed.committed() < certified.end()
        && adopt(feed.committed() + 1, certified, hasRoom)) {
      feed.commit(feed.committed() + 1);
    }
    if (certified != null && feed.committed() >= certified.end()) {
      certified = null;
    }
    while (!ahead.isEmpty()) {
      Snapshot next = requireNonNull(ahead.firstEntry()).getValue();
      if (next.slot() > feed.committed() && !ledger.passesThrough(next.slot(), next.history())) {
        return;
      }
      ahead.remove(next.slot());
      feed.onReached(next);
    }
  }

  void tick() {
    served.clear();
    heard.clear();
    long committed = feed.committed();
    stalledTicks = ahead.isEmpty() || committed > committedAtLastTick ? 0 : stalledTicks + 1;
    committedAtLastTick = committed;
    ticksToGoal = committed < goal ? ticksToGoal + 1 : 0;
    goal = committed < goal || ahead.isEmpty() ? goal : ahead.lastKey();
    if (certified != null) {
      batches.want(batches.missing(certified, committed));
    } else if (stalledTicks % PATIENCE_TICKS == 1) {
      Long target = ahead.floorKey(committed + PeerMessage.MAX_HISTORY_SLOTS);
      if (target != null && target > committed) {
        peers.askNext(new PeerMessage.WantHistory(committed, (int) (target - committed)));
      }
    }
  }

  void serve(ReplicaId to, PeerMessage.WantHistory want) {
    long last = want.after() + want.slots();
    if (ledger.reaches(want.after()) && ledger.reaches(last) && served.add(to)) {
      List<Digest> digests = LongStream.rangeClosed(want.after() + 1, last)
          .mapToObj(ledger::batchAt)
          .toList();
      peers.send(to, new PeerMessage.HistoryPart(want.after(), digests).encode());
    }
  }

  void receive(ReplicaId from, PeerMessage.HistoryPart part) {
    Snapshot target = ahead.get(part.after() + part.batches().size());
    if (target == null
        || part.after() > feed.committed()
        || !ledger.reaches(part.after())
        || !heard.add(from)) {
      return;
    }
    Trail trail = new Trail(part.after(), ledger.hashAt(part.after()), part.batches());
    if (trail.passesThrough(target.slot(), target.history())
        && (certified == null || trail.end() > certified.end())) {
      certified = trail;
    }
  }

  private boolean adopt(long slot, Trail trail, BooleanSupplier hasRoom) {
    if (ledger.passesThrough(slot, trail.hashAt(slot))) {
      return true;
    }
    Shelf.Item item = hasRoom.getAsBoolean() ? batches.shelve(slot, trail.batchAt(slot)) : null;
    if (item != null) {
      ledger.place(item, outbox);
    }
    return item != null;
  }
}
