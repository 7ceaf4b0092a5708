package dev.tagma.internal.execution;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import java.util.Map;
import java.util.Set;

/**
 * A report on one executed slot: which envelopes did not run, and how much time each client has
 * cost this replica. The ordering stage uses it to give clients fair turns. It is local, and not
 * part of the replicated state.
 *
 * @param skipped the digests of the envelopes that were next in their sessions, but of which a
 *     limit let no operation run
 * @param early the digests of the envelopes that had no effect, because an earlier envelope of the
 *     session was missing or too many of its replies were unacknowledged
 */
public record SlotReport(Set<Digest> skipped, Set<Digest> early, Map<ClientId, Usage> usage) {
  public static final SlotReport NONE = new SlotReport(Set.of(), Set.of(), Map.of());

  /**
   * How many of a client's operations ran in the slot, and how long the client's envelopes took on
   * this replica.
   */
  public record Usage(int operations, long micros) {
    public static final Usage NONE = new Usage(0, 0);
  }
}
