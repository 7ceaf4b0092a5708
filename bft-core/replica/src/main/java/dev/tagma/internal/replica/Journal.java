package dev.tagma.internal.replica;

import dev.tagma.internal.link.Link;
import dev.tagma.internal.log.Log;
import dev.tagma.internal.protocol.Batch;
import dev.tagma.internal.stage.Stage;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.util.List;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The log stage. It writes records as they come, and syncs once for all that have come: group
 * commit.
 */
final class Journal {
  private final Log log;
  private final Stage stage;

  Journal(Log log, Stage stage) {
    this.log = log;
    this.stage = stage;
    stage.markBrief();
  }

  /**
   * Writes records. If someone waits for them, it is told up to which address the log is durable.
   */
  void write(List<byte[]> records, @Nullable LongConsumer durable) {
    stage.post(() -> {
      io(() -> log.append(records));
      if (durable != null) {
        stage.whenDrained(() -> {
          io(log::sync);
          durable.accept(log.end());
        });
      }
    });
  }

  /** Returns whether a whole segment lies below an address. Thread-safe. */
  boolean wouldDrop(long address) {
    return log.hasSegmentBefore(address);
  }

  void dropBefore(long address) {
    stage.post(() -> io(() -> log.dropBefore(address)));
  }

  /** Reads a durable batch that cannot be dropped meanwhile. Thread-safe. */
  Batch read(Shelf.Item item) {
    try {
      return Records.batch(log.read(item.address()));
    } catch (IOException e) {
      throw failure(e);
    }
  }

  /** Sends a peer durable batches, and then runs {@code done} on this stage. */
  void serve(List<Shelf.Item> items, Link peer, Runnable done) {
    stage.post(peer.peer(), () -> {
      for (Shelf.Item item : items) {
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

  private static Halt failure(IOException cause) {
    return new Halt(
        "the log cannot be read or written: " + Text.reason(cause)
            + ". Mend the disk or make room on it, and start the replica again",
        cause);
  }
}
