package dev.tagma.internal.abort;

import dev.tagma.internal.cluster.ReplicaId;
import java.util.HashMap;
import java.util.Map;

/**
 * A rate limit on the abort refusals that one peer can make this replica sign and log. Without it,
 * a Byzantine peer could fill the log by claiming to be stuck at one operation after another.
 */
final class RefusalLimit {
  /**
   * A peer may cause {@code REFUSALS_PER_SLOT * (1 + aborts)} refusals in a slot without delay. For
   * example, that is 96 in a slot with two aborts.
   */
  private static final int REFUSALS_PER_SLOT = 32;

  /**
   * Once a peer has used up a slot's refusals, it may cause one more each time that this long has
   * passed.
   */
  private static final long EXTRA_REFUSAL_MILLIS = 5_000;

  private record PeerSlot(ReplicaId peer, long slot) {}

  private final Map<PeerSlot, Integer> counts = new HashMap<>();
  private final Map<ReplicaId, Long> lastRefusalMillis = new HashMap<>();

  /**
   * Counts a refusal that a peer causes in a slot, and returns whether the refusal may be logged.
   *
   * @param abortCount how many abort certificates the slot has
   */
  boolean tryAcquire(ReplicaId peer, long slot, int abortCount, long nowMillis) {
    boolean isAllowed = counts.merge(new PeerSlot(peer, slot), 1, Integer::sum)
            <= REFUSALS_PER_SLOT * (1 + abortCount)
        || nowMillis - lastRefusalMillis.getOrDefault(peer, nowMillis) >= EXTRA_REFUSAL_MILLIS;
    if (isAllowed) {
      lastRefusalMillis.put(peer, nowMillis);
    }
    return isAllowed;
  }

  void forgetUpTo(long slot) {
    counts.keySet().removeIf(each -> each.slot() <= slot);
  }
}
