package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ReplicaId;
import java.util.HashMap;
import java.util.Map;

/** Limits how many refusals a peer can make this replica log, by saying that it has stopped. */
final class RefusalLimit {
  /** A peer gets so many in a slot, and as many for each abort in it. */
  private static final int PER_PEER = 32;

  /** After those, it gets one in this time. */
  private static final long FURTHER_MILLIS = 5_000;

  private record PeerSlot(ReplicaId peer, long slot) {}

  private final Map<PeerSlot, Integer> counts = new HashMap<>();
  private final Map<ReplicaId, Long> lastAt = new HashMap<>();

  /** Counts a refusal in a slot that has so many aborts, and returns whether it may be logged. */
  boolean take(ReplicaId peer, long slot, int aborts, long nowMillis) {
    boolean may = counts.merge(new PeerSlot(peer, slot), 1, Integer::sum) <= PER_PEER * (1 + aborts)
        || nowMillis - lastAt.getOrDefault(peer, nowMillis) >= FURTHER_MILLIS;
    if (may) {
      lastAt.put(peer, nowMillis);
    }
    return may;
  }

  void forgetUpTo(long slot) {
    counts.keySet().removeIf(each -> each.slot() <= slot);
  }
}
