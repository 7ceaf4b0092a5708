package dev.tagma.internal.store;

import dev.tagma.internal.codec.SharedBytes;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.rocksdb.CompactRangeOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has RocksDB compact all its files once much has been deleted. By itself RocksDB compacts only as
 * more is written, and a delete writes a few bytes, however large the value was. Thread-safe.
 *
 * <p>A compaction is due when the deleted bytes reach both {@link #MIN_DELETED_BYTES} and a third of
 * the store's size. So it rewrites at most two bytes for each that was deleted.
 */
final class SpaceReclaimer implements AutoCloseable {
  static final long MIN_DELETED_BYTES = 32 << 20;

  private static final Logger LOG = LoggerFactory.getLogger(SpaceReclaimer.class);

  // What a write deletes is estimated from a sample of its deletes, within these limits.
  private static final int SAMPLE_KEYS = 32;
  private static final long SAMPLE_BYTES = 8 << 20;

  private static final long NOT_DUE = Long.MAX_VALUE;

  private final RocksDB db;
  private final LongSupplier oldestPin;
  private final Runnable onCompacted;
  private final CompactRangeOptions options = new CompactRangeOptions()
      .setExclusiveManualCompaction(false)
      .setBottommostLevelCompaction(CompactRangeOptions.BottommostLevelCompaction.kForceOptimized)
      .setCanceled(false);

  /** The estimate of what has been deleted since a compaction last became due. */
  private long deletedBytes;

  /** RocksDB's sequence number when a compaction became due. An older pin would keep the data. */
  private long dueAt = NOT_DUE;

  private @Nullable Thread compaction;
  private boolean isClosed;

  /**
   * Creates the reclaimer of an open database.
   *
   * @param oldestPin gives the lowest sequence number of any pin, or {@code Long.MAX_VALUE}
   * @param onCompacted must close the open iterators, which keep the replaced files on disk
   */
  SpaceReclaimer(RocksDB db, LongSupplier oldestPin, Runnable onCompacted) {
    this.db = db;
    this.oldestPin = oldestPin;
    this.onCompacted = onCompacted;
  }

  /** Estimates how many stored bytes a write will delete. It must be called before the write. */
  long estimateDeleted(List<StoreWrite> writes) throws RocksDBException {
    List<StoreWrite> deletes = writes.stream().filter(write -> write.value() == null).toList();
    int sampleKeys = Math.min(deletes.size(), SAMPLE_KEYS);
    byte[] noValue = {};
    long bytes = 0;
    int sampled = 0;
    for (; sampled < sampleKeys && bytes < SAMPLE_BYTES; sampled++) {
      byte[] key = SharedBytes.array(
          deletes.get((int) ((long) sampled * deletes.size() / sampleKeys)).key());
      bytes += key.length + Math.max(0, db.get(key, noValue));
    }
    return sampled == 0 ? 0 : bytes * deletes.size() / sampled;
  }

  synchronized void onDeleted(long bytes) {
    deletedBytes += bytes;
    compactIfDue();
  }

  /** Starts a compaction if one is due, none is running, and no pin would keep the deleted data. */
  synchronized void compactIfDue() {
    if (isClosed || compaction != null) {
      return;
    }
    if (dueAt == NOT_DUE && deletedBytes >= MIN_DELETED_BYTES && deletedBytes >= storeBytes() / 3) {
      dueAt = db.getLatestSequenceNumber();
      deletedBytes = 0;
    }
    if (dueAt != NOT_DUE && oldestPin.getAsLong() >= dueAt) {
      dueAt = NOT_DUE;
      compaction = new Thread(this::compact, "compact");
      compaction.setDaemon(true);
      compaction.start();
    }
  }

  /** Cancels a running compaction, and waits for it to stop. */
  @Override
  public synchronized void close() {
    if (isClosed) {
      return;
    }
    isClosed = true;
    options.setCanceled(true);
    boolean wasInterrupted = false;
    while (compaction != null) {
      try {
        wait();
      } catch (InterruptedException e) {
        // Closing the database under the compaction would crash the process, so keep waiting.
        wasInterrupted = true;
      }
    }
    options.close();
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void compact() {
    try {
      db.compactRange(db.getDefaultColumnFamily(), null, null, options);
      onCompacted.run();
    } catch (RocksDBException e) {
      // RocksDB remembers damage or a full disk, and fails the next write with it.
      if (!options.canceled()) {
        LOG.warn("the disk space of deleted data could not be freed: {}", Text.reason(e));
      }
    } finally {
      synchronized (this) {
        compaction = null;
        notifyAll();
        compactIfDue();
      }
    }
  }

  private long storeBytes() {
    try {
      return db.getLongProperty("rocksdb.live-sst-files-size")
          + db.getLongProperty("rocksdb.cur-size-all-mem-tables");
    } catch (RocksDBException e) {
      throw new IllegalStateException("RocksDB does not report its size", e);
    }
  }
}
