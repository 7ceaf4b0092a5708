package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.usig.UsigCertificate;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The services that a replica provides to its {@link Protocol}. All of a protocol's effects go
 * through this interface: logging, sending, calling the trusted counter, changing the history and
 * executing slots. The protocol calls it on the ordering stage. No method blocks, or calls back
 * into the protocol.
 *
 * <p><b>Durable before sent.</b> The host delays every outgoing message, USIG call and stable
 * checkpoint until everything that was logged or appended before it is on disk. So a protocol only
 * has to log a vote before it sends the vote, and no crash can make the replica forget a vote that
 * a peer has seen.
 */
public interface Host {
  /**
   * The clock skew that replicas tolerate. A backup delays a batch whose time is further ahead of
   * its own clock than this, and complains of a primary whose batches are further behind.
   */
  long SKEW_MILLIS = 10_000;

  /**
   * Verifies USIG certificates. Thread-safe. See {@code verifyUI} in section 2 of the MinBFT paper
   * (Veronese and others, 2013).
   */
  interface UiVerifier {
    /**
     * Returns whether the trusted counter of {@code creator} made this certificate for the message
     * with this digest.
     */
    boolean verifyUi(ReplicaId creator, UsigCertificate ui, Digest message);
  }

  ReplicaId self();

  Keyring keyring();

  /** Returns the configuration of the current epoch. */
  default ClusterConfig cluster() {
    return keyring().cluster();
  }

  /**
   * Returns the latest batch time that this replica accepts at this moment, in milliseconds since
   * 1970. It is normally the replica's clock plus {@link #SKEW_MILLIS}.
   */
  long maxBatchTime();

  /** Returns this replica's history. The result is not a copy, so it shows later changes. */
  History history();

  /**
   * Returns the last slot that has been executed. On a witness, it is the last slot that the
   * execution stage has passed without running the service.
   */
  long executed();

  /**
   * Writes one of the protocol's records to the log. Later messages and USIG calls wait until the
   * record is on disk. After a restart, the record is passed to {@link Protocol.Factory#replay}.
   */
  void log(Encodable record);

  /**
   * Writes one of the protocol's records to the log, without making anything wait for the disk. A
   * crash may lose the record, unless a later record has reached the disk.
   */
  void logLazily(Encodable record);

  /**
   * Sends a message to one replica, once everything logged so far is on disk. The message may be
   * lost, so the protocol must resend what a peer still lacks.
   */
  void send(ReplicaId to, Encodable message);

  /**
   * Sends a message to all other replicas, once everything logged so far is on disk. Any copy may
   * be lost.
   */
  void broadcast(Encodable message);

  /**
   * Opens this replica's trusted counter. A protocol that uses the counter calls this once, when it
   * starts. The replica stops if the counter's value is not between {@code certified} and
   * {@code requested}, because the counter was then reset or the log has lost records.
   *
   * @param certified the highest counter value that the log shows to have been certified
   * @param requested the highest counter value for which the log shows that a certificate was
   *     requested
   */
  UiVerifier openUsig(long certified, long requested);

  /**
   * Asks the trusted counter to bind a message's digest to a counter value, once everything logged
   * so far is on disk. The USIG certificate is delivered later to {@link Protocol#onCertified}. See
   * {@code createUI} in the MinBFT paper, section 2.
   */
  void certify(long counter, Digest message);

  /**
   * Returns false while a throttled trusted counter would only keep a new call waiting. This is
   * only advice: {@link #certify} works regardless, but a protocol that waits can put more votes
   * into its next bundle.
   */
  boolean isUsigReady();

  /**
   * On the primary, makes a batch of the waiting envelopes, appends it to the history, and sends it
   * to the other replicas. The protocol must then send its own message that assigns the batch to
   * the new last slot.
   *
   * @return false, with no effect, if no client may be served now, or if the disk or execution has
   *     too long a backlog
   */
  boolean propose();

  /** Returns whether every slot of the history is on disk. */
  boolean isHistoryDurable();

  /**
   * Returns the batch with this digest if a peer has sent it, or else null. The signatures of its
   * envelopes have been checked. A batch is no longer returned here once it has been appended or
   * logged.
   */
  @Nullable
  Batch receivedBatch(Digest digest);

  /**
   * Asks peers for the batches with these digests, which are listed most urgent first. A call
   * counts for one tick only, so the protocol repeats it while {@link #receivedBatch} still returns
   * null.
   */
  void fetchBatches(List<Digest> digests);

  /**
   * Returns whether a batch's time allows this replica to accept the batch now. A batch that is
   * dated after {@link #maxBatchTime} must wait until that time comes, or until f+1 replicas have
   * accepted it, since one of those is correct. The operator is warned of the delay.
   *
   * @param acceptedByEnough tells whether f+1 replicas have accepted the batch
   */
  default boolean isTimely(Batch batch, ReplicaId primary, BooleanSupplier acceptedByEnough) {
    if (batch.time() <= maxBatchTime() || acceptedByEnough.getAsBoolean()) {
      return true;
    }
    warn(primary + "'s clock is more than " + SKEW_MILLIS / 1000
        + " s ahead of this replica's, which delays requests");
    return false;
  }

  /**
   * On a backup, logs a batch and appends it to the history as the next slot.
   *
   * @return false, with no effect, if the log is too far ahead of the disk or of the stored state.
   *     The protocol tries again later
   */
  boolean append(Batch batch);

  /**
   * Logs the batches of a history segment without changing the history, and asks peers for the
   * batches that are missing. A view change uses this to make sure that it has every batch of a
   * possible base. The batches stay in the log until a stable checkpoint passes their slots. Slots
   * that are already final are skipped.
   *
   * @return the latest time among the batches once all of them are logged, or empty while any is
   *     missing
   */
  OptionalLong logBatches(HistorySegment segment);

  /**
   * Logs the batch for a single slot without changing the history, or asks peers for the batch if
   * it is missing.
   *
   * @return the batch's time once it is logged, 0 if the slot is already final, or empty while the
   *     batch is missing
   */
  default OptionalLong logBatches(long slot, Digest batch) {
    // Only the segment's slots and batches are used, so any digest can serve as its starting hash.
    return logBatches(new HistorySegment(slot - 1, batch, List.of(batch)));
  }

  /**
   * Replaces the uncommitted part of the history with the view's base. Executed slots that the base
   * replaces are rolled back. Their batches stay in the log until a stable checkpoint passes their
   * slots.
   *
   * <p>If the base ends at or before the stable checkpoint, the checkpoint is used in its place:
   * the history is cut back to its last committed slot, and the host then catches up with the
   * checkpoint.
   *
   * @param base the history that the view starts with, which must start at or before the stable
   *     checkpoint
   * @param record the protocol's record of the new view. It is logged atomically with the new
   *     history, so that no crash leaves the new view's history labelled as an old view's
   * @return false if batches or earlier slots must be fetched first. The history is then unchanged
   *     and {@code record} is not logged, and the protocol tries again later
   */
  boolean installBase(HistorySegment base, Encodable record);

  /**
   * Declares the history final up to and including a slot. The host executes those slots, and
   * clients get final replies for them.
   */
  void commit(long slot);

  /**
   * Has the whole history executed speculatively, once everything logged so far is on disk. Each
   * reply then tells the client that its slot is in this replica's history for the active view.
   * Zyzzyva and MinZyzzyva use this. See section 4.3.2 of Kotla's dissertation xBFT (2008).
   *
   * @param localCommit the last slot that a commit certificate of the active view covers, or 0.
   *     Replies up to that slot are local commits
   */
  void speculate(long localCommit);

  /**
   * Has the history executed speculatively up to {@code prepared}, and declares it final up to
   * {@code committed}. This is the tentative execution of section 6.1 of the PBFT paper (Castro and
   * Liskov, 2002), except that earlier slots need only have prepared.
   *
   * <p>Both effects wait until everything logged so far is on disk. Even the commit must wait,
   * because this replica's own COMMIT may be part of the quorum.
   *
   * @param prepared the slot up to which all slots have prepared in the active view, or have
   *     committed
   * @param committed the slot up to which all slots have committed
   */
  void executeTentatively(long prepared, long committed);

  /**
   * Tells the host of a new stable checkpoint. If the history does not reach the checkpoint, the
   * host fetches the missing batches or the checkpoint's state from peers.
   */
  void stabilize(CheckpointId checkpoint);

  /**
   * Stops the replica, because its log lacks a message that the replica is known to have sent. A
   * replica that has forgotten a vote could contradict that vote.
   *
   * @param evidence describes for the operator what the log lacks
   */
  void stopForIncompleteLog(String evidence);

  /**
   * Tells the operator that an assumption of the protocol is broken, as when a trusted counter has
   * bound two messages to one value. The replica keeps running.
   *
   * @param evidence the messages that prove it, which are recorded with the alarm
   */
  void raiseAlarm(String description, List<Encodable> evidence);

  /**
   * Tells the operator which peers have signed a different state root from this replica's, for the
   * same history up to a checkpoint's slot. This suggests that the service is not deterministic,
   * but a Byzantine peer can sign any root.
   */
  void reportOtherRoots(long slot, List<ReplicaId> peers);

  /**
   * Reports the size of this replica's own stream, for the metrics. Only MinBFT and MinZyzzyva have
   * streams.
   */
  void reportStreamBytes(int bytes);

  /**
   * Warns the operator of something that a peer did. Warnings are rate-limited, so this may be
   * called often.
   */
  void warn(String warning);
}
