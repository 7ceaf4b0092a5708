package dev.tagma.internal.store;

import dev.tagma.internal.codec.SharedBytes;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import org.rocksdb.CompactRangeOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.TableProperties;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has RocksDB compact all its files once much has been deleted. By itself RocksDB compacts only as
 * more is written, and a delete writes a few bytes, however large the value was. Thread-safe.
 *
 * <p>A compaction is due when the estimate of the deleted bytes reaches both
 * {@link #MIN_DELETED_BYTES} and a third of the store's size. Whatever clients delete, these
 * compactions run for at most a fifth of the time.
 */
final class SpaceReclaimer implements AutoCloseable {
  static final long MIN_DELETED_BYTES = 32 << 20;

  private static final Logger LOG = LoggerFactory.getLogger(SpaceReclaimer.class);

  // What a write deletes is estimated from a random sample of its deletes, within these limits.
  private static final int SAMPLE_KEYS = 32;
  private static final long SAMPLE_BYTES = 8 << 20;

  /** The pause after a compaction lasts this many times as long as the compaction did. */
  private static final int PAUSE_FACTOR = 4;

  /** How long a compaction waits for older pins to end. A faulty peer can keep one for ever. */
  private static final long MAX_PIN_WAIT_MILLIS = 120_000;

  private static final long NEVER = Long.MAX_VALUE;

  private final RocksDB db;
  private final LongSupplier oldestPin;
  private final Runnable onCompacted;
  private final CompactRangeOptions options = new CompactRangeOptions()
      .setExclusiveManualCompaction(false)
      .setBottommostLevelCompaction(CompactRangeOptions.BottommostLevelCompaction.kForceOptimized)
      .setCanceled(false);

  /** The estimate of what has been deleted since a compaction last became due. */
  private long deletedBytes;

  /**
   * If a pin has kept deleted data through a compaction, the sequence number below which all pins
   * must end before that compaction is repeated.
   */
  private long repeatAfter = NEVER;

  /** Whether the background thread is running. There is at most one. */
  private boolean isBusy;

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
    List<StoreWrite> deletes = writes.stream()
        .filter(write -> write.value() == null)
        .collect(Collectors.toCollection(ArrayList::new));
    Collections.shuffle(deletes, ThreadLocalRandom.current());
    byte[] noValue = {};
    long bytes = 0;
    int sampled = 0;
    for (; sampled < Math.min(deletes.size(), SAMPLE_KEYS) && bytes < SAMPLE_BYTES; sampled++) {
      byte[] key = SharedBytes.array(deletes.get(sampled).key());
      bytes += key.length + Math.max(0, db.get(key, noValue));
    }
    return sampled == 0 ? 0 : bytes * deletes.size() / sampled;
  }

  synchronized void onDeleted(long bytes) {
    deletedBytes += bytes;
    compactIfDue();
  }

  synchronized void onPinClosed() {
    notifyAll();
    compactIfDue();
  }

  /**
   * Compacts in the background if the files that an earlier process has left call for it: if a
   * third of their entries are deletes, or if release 0.1.0 has written any. That release's indexes
   * and filters are not divided, so each one that is not cached costs a read of up to a few MiB.
   */
  synchronized void compactIfFilesNeedIt() {
    runInBackground(() -> {
      Collection<TableProperties> tables = db.getPropertiesOfAllTables().values();
      long entries = tables.stream().mapToLong(TableProperties::getNumEntries).sum();
      long deletes = tables.stream().mapToLong(TableProperties::getNumDeletions).sum();
      if (storeBytes() >= MIN_DELETED_BYTES
          && (deletes >= entries / 3
              || tables.stream().anyMatch(table -> table.getIndexPartitions() == 0))) {
        compact(0);
      }
    });
  }

  /** Cancels a running compaction, and waits for it to stop. */
  @Override
  public synchronized void close() {
    if (isClosed) {
      return;
    }
    isClosed = true;
    options.setCanceled(true);
    notifyAll();
    boolean wasInterrupted = false;
    while (isBusy) {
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

  private void compactIfDue() {
    if (isClosed || isBusy) {
      return;
    }
    if (deletedBytes >= MIN_DELETED_BYTES && deletedBytes >= storeBytes() / 3) {
      deletedBytes = 0;
      long deletedAt = db.getLatestSequenceNumber();
      runInBackground(() -> compact(deletedAt));
    } else if (repeatAfter != NEVER && oldestPin.getAsLong() >= repeatAfter) {
      repeatAfter = NEVER;
      runInBackground(() -> compact(0));
    }
  }

  /** Compacts all files, if possible once no pin is older than a sequence number. */
  private void compact(long deletedAt) throws RocksDBException, InterruptedException {
    synchronized (this) {
      if (!waitUntil(() -> oldestPin.getAsLong() >= deletedAt, MAX_PIN_WAIT_MILLIS)) {
        repeatAfter = deletedAt;
      }
      if (isClosed) {
        return;
      }
    }
    long start = Clock.SYSTEM.elapsedMillis();
    db.compactRange(db.getDefaultColumnFamily(), null, null, options);
    onCompacted.run();
    waitUntil(() -> false, PAUSE_FACTOR * (Clock.SYSTEM.elapsedMillis() - start));
  }

  /** Waits for a condition, a time or {@link #close}, and returns whether the condition holds. */
  private synchronized boolean waitUntil(BooleanSupplier condition, long maxMillis)
      throws InterruptedException {
    long end = Clock.SYSTEM.elapsedMillis() + maxMillis;
    for (long left = maxMillis;
        left > 0 && !isClosed && !condition.getAsBoolean();
        left = end - Clock.SYSTEM.elapsedMillis()) {
      wait(left);
    }
    return condition.getAsBoolean();
  }

  private interface Job {
    void run() throws RocksDBException, InterruptedException;
  }

  private void runInBackground(Job job) {
    if (isClosed || isBusy) {
      return;
    }
    Thread thread = new Thread(() -> run(job), "compact");
    thread.setDaemon(true);
    thread.start();
    isBusy = true;
  }

  private void run(Job job) {
    try {
      job.run();
    } catch (RocksDBException | InterruptedException e) {
      // Damage or a full disk also fails a later read or write, which the replica acts on.
      if (!options.canceled()) {
        LOG.warn("the disk space of deleted data could not be freed: {}", Text.reason(e));
      }
    } finally {
      synchronized (this) {
        isBusy = false;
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
