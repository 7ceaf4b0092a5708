package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import java.util.List;

/** What a protocol tells the operator. No report changes what the replica does. */
public interface ProtocolReports {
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
   * Warns the operator of something that a peer did. Warnings are rate-limited, so this may be
   * called often.
   */
  void warn(String warning);
}
