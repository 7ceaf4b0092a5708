package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** A protocol's access to the batches that are not in the history yet. */
public interface ProtocolBatches {
  /**
   * Returns the batch with this digest if a peer has sent it, or else null. Its envelopes have been
   * authenticated. A batch is no longer returned here once it has been appended or logged, or
   * dropped to make room for newer ones. {@link Batch#NULL} is always available.
   */
  @Nullable
  Batch received(Digest digest);

  /**
   * Asks peers for the batches with these digests, which are listed most urgent first. A call
   * counts for one tick only, so the protocol repeats it while {@link #received} still returns
   * null.
   */
  void fetch(List<Digest> digests);

  /**
   * Returns the latest batch time that this replica accepts at this moment, in milliseconds since
   * 1970. It is normally the replica's clock plus {@link Host#SKEW_MILLIS}.
   */
  long maxTime();

  /**
   * Returns whether a batch's time allows this replica to accept the batch now. A batch that is
   * dated after {@link #maxTime} must wait until that time comes, or until f+1 replicas have
   * accepted it, since one of those is correct. The operator is warned of the delay.
   *
   * @param acceptedByEnough tells whether f+1 replicas have accepted the batch
   */
  boolean isTimely(Batch batch, ReplicaId primary, BooleanSupplier acceptedByEnough);

  /**
   * Logs the batches of a history segment without changing the history, and asks peers for the
   * batches that are missing. A view change uses this to make sure that it has every batch of a
   * possible base. The batches stay in the log until a stable checkpoint passes their slots. Slots
   * that are already final are skipped.
   *
   * @return the latest time among the batches once all of them are logged, 0 if every slot was
   *     skipped, or empty while any batch is missing or must wait for the disk's backlog to shrink
   */
  OptionalLong log(HistorySegment segment);

  /**
   * Logs the batch for a single slot without changing the history, or asks peers for the batch if
   * it is missing.
   *
   * @return the batch's time once it is logged, 0 if the slot is already final, or empty while the
   *     batch is missing or must wait for the disk's backlog to shrink
   */
  default OptionalLong log(long slot, Digest batch) {
    // Only the segment's slots and batches are used, so any digest can serve as its starting hash.
    return log(new HistorySegment(slot - 1, batch, List.of(batch)));
  }
}
