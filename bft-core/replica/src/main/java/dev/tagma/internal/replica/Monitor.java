package dev.tagma.internal.replica;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ClockReadings;
import dev.tagma.internal.protocol.Batch;
import java.util.List;
import java.util.Optional;

/**
 * Is told how a replica fares, on its ordering stage unless a method says otherwise. No method may
 * block.
 */
public interface Monitor {
  Monitor NONE = new Monitor() {};

  /**
   * Where a replica stands.
   *
   * @param active whether it has installed its view's base
   * @param known the last slot that is in its log, or in a stable checkpoint
   * @param peers how many other replicas it is connected to
   * @param waits how long it has been waiting for things
   */
  record Vitals(
      long view,
      boolean active,
      long known,
      long executed,
      long stored,
      boolean fetching,
      int peers,
      Waits waits) {}

  /**
   * How long a replica has been waiting. Each time is 0 if nothing of its kind is awaited.
   *
   * @param requestMillis the age of the oldest request that it holds, and that has not been ordered
   *     or run
   * @param slotMillis how long execution has had the same slot to run
   * @param checkpointMillis how long its own latest checkpoint has waited to become stable
   * @param unfinished names the operation at which its execution has stopped, if it has
   */
  record Waits(
      long requestMillis, long slotMillis, long checkpointMillis, Optional<String> unfinished) {
    public static final Waits NONE = new Waits(0, 0, 0, Optional.empty());
  }

  default void onTick(Vitals vitals) {}

  default void onClock(ClockReadings readings) {}

  /** Takes a batch that has been given a slot. */
  default void onBatch(Batch batch) {}

  /** Says that the replicas have agreed to abort an operation. */
  default void onAborted() {}

  /** Says, on any thread, how many calls that passed their time limit still hold a thread. */
  default void onAbandonedCalls(int running) {}

  /**
   * Takes the proof that a trusted counter has been cloned or broken. Unlike the other methods, it
   * may wait for the disk, so that the proof outlives a crash.
   *
   * @param evidence the encoded messages that contradict each other
   */
  default void onAlarm(String alarm, List<Bytes> evidence) {}

  /**
   * Returns, on any thread, the alarm that was raised and that no operator has cleared. It may read
   * a few bytes of a file.
   */
  default Optional<String> alarm() {
    return Optional.empty();
  }

  /**
   * Takes the peers that have signed another root than this replica for its checkpoint at a slot.
   */
  default void onOtherRoots(long slot, List<ReplicaId> peers) {}

  /** Says, on the checkpoint stage, whether this replica's root was a stable checkpoint's. */
  default void onRootChecked(long slot, boolean matched) {}

  /** Takes the size of this replica's own stream, under MinBFT and MinZyzzyva. */
  default void onStreamBytes(int bytes) {}

  /** Says that a client has needed a further slot's certificate or commit. */
  default void onSlowPath() {}

  /** Says, on the execution stage, whether a command's run in parallel counted or was repeated. */
  default void onRanAhead(boolean kept) {}

  /** Says, on the checkpoint stage, that a state transfer is complete. */
  default void onFetched(long bytesFromPeers) {}

  /** Says, on any thread, when the whole state was last found sound, or 0 if it never was. */
  default void onScrubbed(long wallMillis) {}

  /** Says, on any thread, that a connection broke a rule. */
  default void onRejected(Optional<Principal> peer) {}
}
