package dev.tagma.internal.replica.ordering;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.CheckpointInterval;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.protocol.HistorySegment;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.history.BatchIndex;
import dev.tagma.internal.replica.history.DurabilityBarrier;
import dev.tagma.internal.replica.history.LogCompactor;
import dev.tagma.internal.replica.history.SlotIndex;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.replica.peer.Peers;
import java.util.HashSet;
import java.util.List;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Brings this replica's history up to a stable checkpoint by fetching batches from peers. That is
 * needed when peers have dropped the protocol's messages for the missing slots, or when a view
 * change has replaced this replica's uncommitted slots.
 *
 * <p>It first asks for the digests of the missing batches, and then for the batches. Any peer may
 * send the digests, since they are accepted only if they lead to the checkpoint's history hash.
 */
final class CatchUp {
  /** How many ticks of 50 ms pass without progress before another peer is asked for the digests. */
  private static final int RETRY_TICKS = 6;

  /**
   * After this many attempts without progress, the peers are assumed to have dropped the slots from
   * their logs.
   */
  private static final int MAX_ATTEMPTS = 4;

  /**
   * The longest that catching up with one checkpoint may take, even with steady progress. The only
   * peer that has the slots may be sending them slowly on purpose.
   */
  private static final int MAX_TICKS = 200;

  /**
   * The most windows by which a replica's log can reach back from a checkpoint that the replica has
   * signed. A replica that is further behind than this cannot catch up, and needs a state transfer.
   */
  private static final int LOGGED_WINDOWS =
      LogCompactor.RETAINED_WINDOWS + BatchAppender.UNSTORED_WINDOWS + 1;

  private final long loggedSlots;
  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final Peers peers;
  private final BatchExchange batches;
  private final ExecutionFeed feed;

  /** The stable checkpoints that the history has not reached yet, by slot. */
  private final NavigableMap<Long, CheckpointId> checkpointsAhead = new TreeMap<>();

  /**
   * The peers that were sent a list of digests in this tick. Building a list is costly, so each
   * peer gets at most one a tick.
   */
  private final Set<ReplicaId> servedThisTick = new HashSet<>();

  /**
   * The peers whose list of digests was checked in this tick. Hashing a list is costly, so at most
   * one a tick is checked for each peer.
   */
  private final Set<ReplicaId> checkedThisTick = new HashSet<>();

  /**
   * The slots that lead to a stable checkpoint and are therefore final, or null until a peer has
   * sent their digests.
   */
  private @Nullable HistorySegment finalSlots;

  private long committedAtLastTick;
  private int stalledTicks;

  /** The slot of the checkpoint whose catch-up is being timed against {@link #MAX_TICKS}. */
  private long goalSlot;

  private int ticksSpentOnGoal;

  CatchUp(
      CheckpointInterval interval,
      SlotIndex slotIndex,
      DurabilityBarrier barrier,
      Peers peers,
      BatchExchange batches,
      ExecutionFeed feed) {
    loggedSlots = (long) LOGGED_WINDOWS * interval.window();
    this.slotIndex = slotIndex;
    this.barrier = barrier;
    this.peers = peers;
    this.batches = batches;
    this.feed = feed;
  }

  /** Records a stable checkpoint that the history must reach. */
  void add(CheckpointId stable) {
    checkpointsAhead.put(stable.slot(), stable);
    checkpointsAhead.headMap(stable.slot() - PeerMessage.MAX_HISTORY_SLOTS).clear();
  }

  boolean isBehind() {
    return !checkpointsAhead.isEmpty();
  }

  /**
   * Returns whether catching up with a stable checkpoint has stalled, has taken more than
   * {@link #MAX_TICKS} or is impossible, so that the replica should fetch the checkpoint's state
   * instead.
   */
  boolean needsStateTransfer() {
    return stalledTicks > MAX_ATTEMPTS * RETRY_TICKS
        || ticksSpentOnGoal > MAX_TICKS
        || isOutOfReach();
  }

  /**
   * Returns whether a stable checkpoint is so far ahead that no peer's log still holds the next
   * slot that this replica needs.
   */
  boolean isOutOfReach() {
    return checkpointsAhead.higherKey(feed.committed() + loggedSlots) != null;
  }

  /**
   * Adds to the history and commits the final slots whose batches have arrived, and tells the
   * execution feed of each stable checkpoint that the history reaches.
   *
   * @param hasRoom tells whether another batch may be logged now
   */
  void advance(BooleanSupplier hasRoom) {
    while (finalSlots != null
        && feed.committed() < finalSlots.end()
        && placeInHistory(feed.committed() + 1, finalSlots, hasRoom)) {
      feed.commit(feed.committed() + 1);
    }
    if (finalSlots != null && feed.committed() >= finalSlots.end()) {
      finalSlots = null;
    }
    while (!checkpointsAhead.isEmpty()) {
      CheckpointId next = requireNonNull(checkpointsAhead.firstEntry()).getValue();
      if (next.slot() > feed.committed() && !slotIndex.passesThrough(next.slot(), next.history())) {
        return;
      }
      checkpointsAhead.remove(next.slot());
      feed.onReached(next);
    }
  }

  void tick() {
    servedThisTick.clear();
    checkedThisTick.clear();
    long committed = feed.committed();
    stalledTicks =
        checkpointsAhead.isEmpty() || committed > committedAtLastTick ? 0 : stalledTicks + 1;
    committedAtLastTick = committed;
    ticksSpentOnGoal = committed < goalSlot ? ticksSpentOnGoal + 1 : 0;
    goalSlot =
        committed < goalSlot || checkpointsAhead.isEmpty() ? goalSlot : checkpointsAhead.lastKey();
    if (finalSlots != null) {
      batches.want(batches.missing(finalSlots, committed));
    } else if (stalledTicks % RETRY_TICKS == 1) {
      Long target = checkpointsAhead.floorKey(committed + PeerMessage.MAX_HISTORY_SLOTS);
      if (target != null && target > committed) {
        peers.askNext(new PeerMessage.WantHistory(committed, (int) (target - committed)));
      }
    }
  }

  /**
   * Sends a peer the digests of the slots that it asks for, if the history holds all of those slots
   * and the peer has had no such answer in this tick.
   */
  void serve(ReplicaId to, PeerMessage.WantHistory want) {
    long last = want.after() + want.slots();
    if (slotIndex.knowsHashAt(want.after())
        && slotIndex.knowsHashAt(last)
        && servedThisTick.add(to)) {
      List<Digest> digests = LongStream.rangeClosed(want.after() + 1, last)
          .mapToObj(slotIndex::batchAt)
          .toList();
      peers.send(to, new PeerMessage.HistoryPart(want.after(), digests).encode());
    }
  }

  /** Accepts a peer's list of digests if it leads from a committed slot to a stable checkpoint. */
  void receive(ReplicaId from, PeerMessage.HistoryPart part) {
    CheckpointId target = checkpointsAhead.get(part.after() + part.batches().size());
    if (target == null
        || part.after() > feed.committed()
        || !slotIndex.knowsHashAt(part.after())
        || !checkedThisTick.add(from)) {
      return;
    }
    HistorySegment segment =
        new HistorySegment(part.after(), slotIndex.hashAt(part.after()), part.batches());
    if (segment.passesThrough(target.slot(), target.history())
        && (finalSlots == null || segment.end() > finalSlots.end())) {
      finalSlots = segment;
    }
  }

  /**
   * Makes a final slot part of the history, in place of any other batch in that slot. Returns false
   * if its batch is missing, or cannot be logged yet.
   */
  private boolean placeInHistory(long slot, HistorySegment segment, BooleanSupplier hasRoom) {
    if (slotIndex.passesThrough(slot, segment.hashAt(slot))) {
      return true;
    }
    BatchIndex.LoggedBatch item =
        hasRoom.getAsBoolean() ? batches.findOrLog(slot, segment.batchAt(slot)) : null;
    if (item != null) {
      slotIndex.assignSlot(item, barrier);
    }
    return item != null;
  }
}
