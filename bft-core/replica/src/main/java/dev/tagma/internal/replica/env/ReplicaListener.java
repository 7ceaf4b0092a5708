package dev.tagma.internal.replica.env;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ClockReadings;
import dev.tagma.internal.protocol.Batch;
import java.util.List;
import java.util.Optional;

/**
 * Receives a replica's events, for metrics and health checks. Methods are called on the ordering
 * stage, and must not block, unless their comments say otherwise.
 */
public interface ReplicaListener {
  ReplicaListener NONE = new ReplicaListener() {};

  /**
   * A replica's status, which is reported at each tick, about every 50 ms.
   *
   * @param active whether the replica has installed the view's base
   * @param known the last slot of its history, or the slot of its highest stable checkpoint if that
   *     is later
   * @param executed the last slot that it has executed
   * @param stored the slot of the checkpoint whose state is on disk, or is being fetched
   * @param fetching whether a state transfer is under way
   * @param peers how many other replicas it is connected to
   * @param waits how long its requests, execution and checkpoint have been waiting
   */
  record Status(
      long view,
      boolean active,
      long known,
      long executed,
      long stored,
      boolean fetching,
      int peers,
      Waits waits) {}

  /**
   * How long a replica's work has been waiting. Each time is 0 if nothing of that kind is waiting.
   *
   * @param requestMillis the longest time for which any client has had a request waiting at this
   *     replica without being served
   * @param slotMillis how long execution has been working on the same slot
   * @param checkpointMillis how long the replica has had a checkpoint of its own waiting, without
   *     any checkpoint becoming stable
   * @param stuckOperation describes the operation at which execution is stuck, if there is one and
   *     its slot has taken at least 2 s
   */
  record Waits(
      long requestMillis, long slotMillis, long checkpointMillis, Optional<String> stuckOperation) {
    public static final Waits NONE = new Waits(0, 0, 0, Optional.empty());
  }

  default void onTick(Status status) {}

  default void onClock(ClockReadings readings) {}

  /**
   * Reports that this replica has proposed a batch, or accepted one from the primary. Batches that
   * enter the history by catch-up or with a view's base are not reported.
   */
  default void onBatch(Batch batch) {}

  /**
   * Reports that this primary has asked the backups to vouch for a list of envelopes, and has
   * stopped waiting for their answers.
   *
   * @param vouched how many of the envelopes need no signature check
   * @param refused how many have too few vouches, and are checked after all
   */
  default void onVouchList(int vouched, int refused) {}

  /** Reports that this primary has stopped vouching for a while, because it did not pay. */
  default void onVouchingPaused() {}

  /**
   * Reports that this primary has sent a client a collected reply.
   *
   * @param complete whether enough backups had sent their MACs in time
   */
  default void onCollectedReply(boolean complete) {}

  /** Reports that the replicas have agreed to abort an operation. */
  default void onAborted() {}

  /**
   * Reports how many calls to the service have passed their time limit and still hold a thread. It
   * is called on any thread.
   */
  default void onAbandonedCalls(int running) {}

  /**
   * Reports proof that a trusted counter has been cloned or broken. Unlike the other methods, this
   * one may wait for the disk, so that the proof survives a crash.
   *
   * @param evidence the encoded messages that contradict each other
   */
  default void onAlarm(String alarm, List<Bytes> evidence) {}

  /**
   * Returns the alarm that was raised and that no operator has cleared, if there is one. It is
   * called on any thread, and may read a few bytes of a file.
   */
  default Optional<String> alarm() {
    return Optional.empty();
  }

  /**
   * Reports the peers that have signed a different state root from this replica's for the
   * checkpoint at a slot.
   */
  default void onOtherRoots(long slot, List<ReplicaId> peers) {}

  /**
   * Reports whether this replica's state root matched that of a stable checkpoint. It is called on
   * the checkpoint stage.
   */
  default void onRootChecked(long slot, boolean matched) {}

  /** Reports the size of this replica's own stream, under MinBFT and MinZyzzyva. */
  default void onStreamBytes(int bytes) {}

  /**
   * Reports that the slow path has been requested for another slot, because a client needs that
   * slot to commit or to get a commit certificate.
   */
  default void onSlowPath() {}

  /**
   * Reports the outcome of an early run: a command that ran on a worker thread before the commands
   * that precede it had finished. It is called on the execution stage.
   *
   * @param kept whether the run's result was used. If not, the command had to run serially
   */
  default void onParallelRun(boolean kept) {}

  /** Reports that a state transfer is complete. It is called on the checkpoint stage. */
  default void onFetched(long bytesFromPeers) {}

  /**
   * Reports when a scrub last found the whole state sound, in milliseconds since 1970, or 0 if none
   * ever has. It is called on any thread.
   */
  default void onScrubbed(long wallMillis) {}

  /**
   * Reports that a connection was closed because its peer broke a rule. It is called on any thread.
   */
  default void onRejected(Optional<Principal> peer) {}
}
