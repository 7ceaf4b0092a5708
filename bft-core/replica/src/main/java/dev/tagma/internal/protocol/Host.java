package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.usig.Ui;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A protocol's only way to the world. No method blocks or calls the protocol back.
 *
 * <p><b>Durable before sent.</b> The host holds back each message, USIG call and stable checkpoint
 * until all that was logged or appended before it is on disk. So a protocol logs first, and need do
 * no more.
 */
public interface Host {
  /** How far a batch's time may be ahead of a backup's clock before it is put off. */
  long SKEW_MILLIS = 10_000;

  /** Checks UIs. Thread-safe. */
  interface UiVerifier {
    boolean verifyUi(ReplicaId creator, Ui ui, Digest message);
  }

  ReplicaId self();

  Keyring keyring();

  default Cluster cluster() {
    return keyring().cluster();
  }

  /** Returns the latest time that a batch may have now. */
  long latestTime();

  History history();

  /** Returns the last slot that has been executed, or on a witness passed. */
  long executed();

  /** Logs a record that later effects wait for. */
  void log(Encodable record);

  /** Logs a record that nothing waits for. It is durable once any later record is. */
  void logLazily(Encodable record);

  /** Sends a message, which may be lost. */
  void send(ReplicaId to, Encodable message);

  /** Sends a message to all other replicas. */
  void broadcast(Encodable message);

  /**
   * Opens the USIG, once, and stops the replica if its counter does not fit the log.
   *
   * @param certified the highest counter value whose UI the log shows
   * @param requested the highest value that the log shows to have been asked for
   */
  UiVerifier openUsig(long certified, long requested);

  /** Asks the USIG for a UI, which comes to {@link Protocol#onCertified}. */
  void certify(long counter, Digest message);

  /** Returns false while a throttled USIG would only keep a call waiting. It is advice. */
  boolean isUsigRested();

  /**
   * Makes a batch of the requests that wait, appends it to the history, and sends it to the other
   * replicas. Returns false if none wait, or the pipeline has no room.
   */
  boolean propose();

  /** Returns whether the history is on disk up to its end. */
  boolean isDurable();

  /** Returns a batch that has arrived, and whose envelopes are all validly signed. */
  @Nullable
  Batch arrived(Digest digest);

  /**
   * Asks peers for batches that have not arrived, the most urgent first. It may be called each
   * tick.
   */
  void fetch(List<Digest> digests);

  /**
   * Returns whether a batch may be accepted now. A time in the future puts it off until then, or
   * until f+1 have accepted it.
   */
  default boolean isTimely(Batch batch, ReplicaId primary, BooleanSupplier acceptedByEnough) {
    if (batch.time() <= latestTime() || acceptedByEnough.getAsBoolean()) {
      return true;
    }
    warn(primary + "'s clock is more than " + SKEW_MILLIS / 1000
        + " s ahead of this replica's, which delays requests");
    return false;
  }

  /** Appends a batch to the history. Returns false if the pipeline has no room for now. */
  boolean append(Batch batch);

  /**
   * Logs the batches of a trail beside the history, and asks peers for those that are missing. They
   * are kept until a stable checkpoint passes their slots. Slots that are final already are left
   * out.
   *
   * @return the latest time in them, once all are held
   */
  OptionalLong hold(Trail trail);

  /** Does the same for one slot, whatever comes before it. */
  default OptionalLong hold(long slot, Digest batch) {
    return hold(new Trail(slot - 1, batch, List.of(batch)));
  }

  /**
   * Replaces the uncommitted part of the history by a view's base, which starts no higher than the
   * stable checkpoint. If that checkpoint is the longer, it stands in for the base, and the history
   * is left to catch up with it. Replaced batches are kept as by {@link #hold}. What was executed
   * and replaced is rolled back.
   *
   * @param record is logged in one step with the change, so that no crash leaves a new view's
   *     history as an old one's
   * @return false if batches or slots must be fetched first, and nothing was logged
   */
  boolean install(Trail base, Encodable record);

  /** Has the history executed up to a slot, which is final. */
  void commit(long slot);

  /**
   * Has the history executed up to its end, with replies that promise it for the active view, once
   * all that was logged is on disk.
   *
   * @param certified the slot up to which the replies are certified ones
   */
  void speculate(long certified);

  /**
   * Does the same up to a slot that has prepared in the active view, and commits up to a lower one.
   * That too waits for the disk, since this replica's own COMMIT may be among those that count.
   */
  void executeTentatively(long prepared, long committed);

  /** Reports a stable checkpoint, also one beyond the history. The host then catches up with it. */
  void stabilize(Snapshot checkpoint);

  /** Stops the replica, because its log has lost something that it promised. */
  void logIsBehind(String evidence);

  /** Tells the operator that an assumption of the protocol is broken, and records the proof. */
  void alarm(String alarm, List<Encodable> evidence);

  /**
   * Reports which peers have signed another state root than this replica for the history up to its
   * latest checkpoint. A faulty peer may be lying.
   */
  void reportOtherRoots(long slot, List<ReplicaId> peers);

  /** Reports the size of this replica's own stream, in a protocol that has streams. */
  void reportStreamBytes(int bytes);

  /** Tells the operator of something that a peer did. It may be called often. */
  void warn(String warning);
}
