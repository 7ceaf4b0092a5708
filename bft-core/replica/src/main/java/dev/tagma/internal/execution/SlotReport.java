package dev.tagma.internal.execution;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.Digest;
import java.util.Map;
import java.util.Set;

/**
 * What came of a slot's envelopes, and what each client has cost this replica. The ordering stage
 * shares out turns by it. It is not replicated.
 *
 * @param passedOver the envelopes that were next in their sessions, and that a limit kept from
 *     running
 * @param early the envelopes that had no effect because one before them was missing
 */
public record SlotReport(Set<Digest> passedOver, Set<Digest> early, Map<ClientId, Usage> usage) {
  public static final SlotReport NONE = new SlotReport(Set.of(), Set.of(), Map.of());

  /** How many operations of a client have run, and how long they took. */
  public record Usage(int operations, long micros) {
    public static final Usage NONE = new Usage(0, 0);
  }
}
