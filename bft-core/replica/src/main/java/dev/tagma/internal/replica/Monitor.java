package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.protocol.Batch;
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
   */
  record Vitals(
      long view,
      boolean active,
      long known,
      long executed,
      long stored,
      boolean fetching,
      int peers) {}

  default void onTick(Vitals vitals) {}

  /** Takes a batch that has been given a slot. */
  default void onBatch(Batch batch) {}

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
