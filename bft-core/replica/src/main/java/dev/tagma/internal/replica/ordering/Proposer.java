package dev.tagma.internal.replica.ordering;

import dev.tagma.Bytes;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.protocol.HistoryWriter;
import dev.tagma.internal.replica.feed.ExecutionFeed;
import dev.tagma.internal.replica.history.SlotIndex;
import dev.tagma.internal.replica.pool.ClientQueue;
import dev.tagma.internal.replica.pool.RequestPool;
import dev.tagma.internal.replica.time.BatchClock;
import dev.tagma.internal.replica.viewchange.PrimaryTracker;
import java.util.List;
import java.util.function.Supplier;

/** Decides when the primary may propose, and makes its batches of the waiting envelopes. */
final class Proposer {
  /**
   * The primary proposes nothing while the unexecuted batches of its history total more than this.
   */
  private static final long MAX_UNEXECUTED_BYTES = 16 << 20;

  /**
   * The primary proposes nothing while this many slots are executable and not yet executed. Two
   * keep execution busy: one slot runs, and the next is ready.
   */
  private static final int MAX_READY_SLOTS = 2;

  private final PrimaryTracker primaryTracker;
  private final SlotIndex slotIndex;
  private final ExecutionFeed feed;
  private final BatchAppender appender;
  private final CompactBatches compactBatches;
  private final BatchClock clock;
  private final Supplier<Bytes> seeds;

  Proposer(
      PrimaryTracker primaryTracker,
      SlotIndex slotIndex,
      ExecutionFeed feed,
      BatchAppender appender,
      CompactBatches compactBatches,
      BatchClock clock,
      Supplier<Bytes> seeds) {
    this.primaryTracker = primaryTracker;
    this.slotIndex = slotIndex;
    this.feed = feed;
    this.appender = appender;
    this.compactBatches = compactBatches;
    this.clock = clock;
    this.seeds = seeds;
  }

  /**
   * Returns whether this replica has waiting requests that it would propose now, if the protocol
   * asked it to.
   */
  boolean mayPropose() {
    return primaryTracker.pool().hasEligibleClient(feed.isExecuting())
        && appender.hasRoom()
        && !primaryTracker.areBackupsLagging(feed.executed())
        && feed.watermarks().lastExecutable() - feed.executed() < MAX_READY_SLOTS
        && slotIndex.bytesAfter(feed.executed()) <= MAX_UNEXECUTED_BYTES;
  }

  /** Proposes one batch, as {@link HistoryWriter#propose} describes. */
  boolean propose() {
    RequestPool pool = primaryTracker.pool();
    if (!mayPropose()) {
      return false;
    }

    List<ClientQueue.QueuedEnvelope> requests =
        pool.takeBatch(slotIndex.end() + 1, feed.isExecuting());
    Batch batch = new Batch(
        clock.now(),
        seeds.get(),
        requests.stream().map(request -> request.envelope).toList(),
        RequestPool.certificatesOf(requests));
    appender.append(batch);
    // Sending a batch is not a vote, so it need not wait for the disk. The backups check its
    // signatures while this replica syncs it.
    compactBatches.broadcast(batch, requests);
    return true;
  }
}
