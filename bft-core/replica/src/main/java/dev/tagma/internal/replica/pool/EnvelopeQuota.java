package dev.tagma.internal.replica.pool;

import dev.tagma.internal.message.Envelope;
import java.util.HashMap;
import java.util.Map;

/**
 * A byte budget for the envelopes that are held on behalf of each owner. It bounds the envelopes
 * that are no longer charged to a connection's byte budget, such as forwards.
 *
 * @param <K> the type of the owners
 */
public final class EnvelopeQuota<K> {
  private static final long BYTES_PER_OWNER = 8 << 20;
  private static final long OVERHEAD_BYTES = 512;

  private final Map<K, Long> held = new HashMap<>();

  /**
   * Charges an envelope to its owner and returns true, unless the owner's budget is used up. The
   * last envelope may exceed the budget.
   */
  public boolean tryAcquire(K owner, Envelope envelope) {
    if (held.getOrDefault(owner, 0L) >= BYTES_PER_OWNER) {
      return false;
    }
    held.merge(owner, envelope.size() + OVERHEAD_BYTES, Long::sum);
    return true;
  }

  public void release(K owner, Envelope envelope) {
    held.merge(owner, -envelope.size() - OVERHEAD_BYTES, Long::sum);
  }
}
