package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.codec.Encodable;

/** The ways in which a protocol changes the replica's {@link History}. */
public interface HistoryWriter {
  /**
   * On the primary, makes a batch of the waiting envelopes, appends it to the history, and sends it
   * to the other replicas. The protocol must then send its own message that assigns the batch to
   * the new last slot.
   *
   * @return false, with no effect, if no waiting client may have a turn now, or if the backlog is
   *     too long at this replica's disk, at its execution, or at the execution of more than f
   *     backups
   */
  boolean propose();

  /** Returns whether every slot of the history is on disk. */
  boolean isDurable();

  /**
   * On a backup, logs a batch and appends it to the history as the next slot.
   *
   * @return false, with no effect, if the log is too far ahead of the disk or of the stored state.
   *     The protocol tries again later
   */
  boolean append(Batch batch);

  /**
   * Replaces the uncommitted part of the history with the view's base. Executed slots that the base
   * replaces are rolled back. Their batches stay in the log until a stable checkpoint passes their
   * slots.
   *
   * <p>If the base ends at or before the stable checkpoint, the checkpoint is used in its place:
   * the history is cut back to its last committed slot, and the host then catches up with the
   * checkpoint.
   *
   * @param view the view that the protocol is in
   * @param base the history that the view starts with, which must start at or before the stable
   *     checkpoint
   * @param record the protocol's record of the new view. It is logged atomically with the new
   *     history, so that no crash leaves the new view's history labelled as an old view's
   * @return false if batches or earlier slots must be fetched first. The history is then unchanged
   *     and {@code record} is not logged, and the protocol tries again later
   */
  boolean installBase(long view, HistorySegment base, Encodable record);

  /**
   * Tells the host of a new stable checkpoint. If the history does not reach the checkpoint, the
   * host fetches the missing batches or the checkpoint's state from peers.
   */
  void stabilize(CheckpointId checkpoint);
}
