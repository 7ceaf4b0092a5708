package dev.tagma.internal.replica.history;

import dev.tagma.internal.abort.AbortMessage;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import java.util.LinkedHashSet;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Drops the parts of the log that the stored state has made unnecessary, after logging again
 * whatever in them is still needed. It also remembers the highest stable checkpoint. It runs on the
 * ordering stage. Compare the garbage collection in section 4.4 of the PBFT paper (Castro and
 * Liskov, 2002).
 */
public final class LogCompactor {
  /**
   * Slots that the stored state already covers are kept for lagging peers, within
   * {@link #RETAINED_WINDOWS}, as long as the batches after them total no more than this.
   */
  private static final long RETAINED_BYTES = 256 << 20;

  /** The most windows of slots before the stored state that are kept for lagging peers. */
  public static final int RETAINED_WINDOWS = 4;

  private final ClusterConfig cluster;
  private final SlotIndex slotIndex;
  private final DurabilityBarrier barrier;
  private final LogWriter logWriter;

  /**
   * The logged records of aborts. They are kept for as long as their slots may be replayed, since a
   * replay must abort the same operations.
   */
  private final Set<AbortMessage> aborts;

  private @Nullable CheckpointId stable;
  /** The slot of the highest stable checkpoint that a summary record in the log names. */
  private long loggedStable;

  /**
   * The address that the log must reach before it is compacted again. A compaction may log many
   * records again, so the next one waits until as many bytes of other records have been logged.
   */
  private long nextCompactionAt;

  public LogCompactor(
      ClusterConfig cluster, ReplayedLog replayed, DurabilityBarrier barrier, LogWriter logWriter) {
    this.cluster = cluster;
    this.barrier = barrier;
    this.logWriter = logWriter;
    slotIndex = replayed.slotIndex();
    aborts = new LinkedHashSet<>(replayed.aborts());
    stable = cluster.initialCheckpoint().orElse(null);
    loggedStable = replayed.stable().map(CheckpointId::slot).orElse(0L);
  }

  public Optional<CheckpointId> stable() {
    return Optional.ofNullable(stable);
  }

  public long stableSlot() {
    return stable == null ? 0 : stable.slot();
  }

  public void stabilize(CheckpointId checkpoint) {
    stable = checkpoint;
    if (checkpoint.slot() > loggedStable) {
      logSummary();
    }
  }

  public void logAbort(AbortMessage record) {
    aborts.add(record);
    barrier.log(LogRecords.ofAbort(record));
  }

  /**
   * Forgets old slots, except those kept for lagging peers, and drops the log segments that then
   * hold no needed batch. No segment is dropped before the log has reached
   * {@link #nextCompactionAt}.
   *
   * @param covered the last slot that the replica itself no longer needs, because its stored state
   *     covers that slot
   * @param logAgain logs again the complaints and protocol records that are still needed
   */
  public void compact(long covered, Runnable logAgain) {
    long retained = (long) RETAINED_WINDOWS * cluster.checkpointInterval().window();
    slotIndex.trim(old -> old <= covered
        && (old <= covered - retained || slotIndex.bytesAfter(old) > RETAINED_BYTES));
    long oldest = Math.min(barrier.end(), slotIndex.batchIndex().oldestAddress());
    // Log nothing again unless a segment can really be dropped. Otherwise every replay of the log
    // would make it grow.
    if (!logWriter.wouldDrop(oldest) || barrier.end() < nextCompactionAt) {
      return;
    }
    long before = barrier.end();
    logSummary();
    logAgain.run();
    aborts.removeIf(record -> record.abort().slot() <= covered
        && !slotIndex.knowsHashAt(record.abort().slot()));
    aborts.forEach(record -> barrier.log(LogRecords.ofAbort(record)));
    slotIndex.logAndSetEnd(slotIndex.end(), slotIndex.hashAt(slotIndex.end()), barrier);
    nextCompactionAt = barrier.end() + (barrier.end() - before);
    // The records that were just logged again must be on disk before their originals are dropped.
    barrier.afterDurable(() -> logWriter.dropBefore(oldest));
  }

  /**
   * Logs the epoch, the view and the highest stable checkpoint. With this record a log can be read
   * without its protocol, as for an offline backup file.
   */
  private void logSummary() {
    barrier.logLazily(LogRecords.ofSummary(cluster.epoch(), slotIndex.view(), stable()));
    loggedStable = stableSlot();
  }
}
