package dev.tagma.internal.replica.history;

import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.util.List;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The log stage, which does the write-ahead log's disk I/O. It writes records as they arrive, and
 * syncs once for all the records that were waiting (group commit).
 */
public final class LogWriter {
  private final Log log;
  private final Stage stage;

  public LogWriter(Log log, Stage stage) {
    this.log = log;
    this.stage = stage;
    stage.markBrief();
  }

  /**
   * Queues records to be appended to the log.
   *
   * @param onDurable if not null, the log is then synced, and this is called on the log stage with
   *     the address up to which the log is on disk
   */
  void write(List<byte[]> records, @Nullable LongConsumer onDurable) {
    stage.post(() -> {
      io(() -> log.append(records));
      if (onDurable != null) {
        stage.whenDrained(() -> {
          io(log::sync);
          onDurable.accept(log.end());
        });
      }
    });
  }

  /**
   * Returns whether {@link #dropBefore} would delete a file, because a whole log segment lies
   * before the address. Thread-safe.
   */
  boolean wouldDrop(long address) {
    return log.hasSegmentBefore(address);
  }

  void dropBefore(long address) {
    stage.post(() -> io(() -> log.dropBefore(address)));
  }

  /**
   * Reads a batch from the log, on the caller's thread. The batch must be on disk, and its log
   * segment must not be dropped during the call. Thread-safe.
   */
  public Batch read(BatchIndex.LoggedBatch item) {
    try {
      return LogRecords.batch(log.read(item.address()));
    } catch (MalformedException e) {
      // The replay reads only a batch's digest and time, so a malformed batch is first noticed
      // here.
      throw Log.lost(
          "the log's batch for slot " + item.slot() + " is malformed: " + Text.reason(e));
    } catch (IOException e) {
      throw failure(e);
    }
  }

  /**
   * Reads batches from the log and sends them to a peer, and then runs {@code done} on the log
   * stage. Batches that have been dropped from the log in the meantime are skipped.
   */
  public void serve(List<BatchIndex.LoggedBatch> items, Link peer, Runnable done) {
    stage.post(peer.peer(), () -> {
      for (BatchIndex.LoggedBatch item : items) {
        if (log.holds(item.address())) {
          peer.send(new PeerMessage.Offer(read(item)).encode());
        }
      }
      done.run();
    });
  }

  private interface Io {
    void run() throws IOException;
  }

  private static void io(Io action) {
    try {
      action.run();
    } catch (IOException e) {
      throw failure(e);
    }
  }

  private static FatalException failure(IOException cause) {
    return new FatalException(
        "the log cannot be read or written: " + Text.reason(cause)
            + ". Repair the disk or make room on it, and start the replica again",
        cause);
  }
}
