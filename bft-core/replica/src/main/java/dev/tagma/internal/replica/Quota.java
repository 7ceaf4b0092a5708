package dev.tagma.internal.replica;

import dev.tagma.internal.message.Envelope;
import java.util.HashMap;
import java.util.Map;

/** Limits the envelopes that are held for each owner, where they hold no share of the transport. */
final class Quota<K> {
  private static final long BYTES = 8 << 20;
  private static final long OVERHEAD_BYTES = 512;

  private final Map<K, Long> held = new HashMap<>();

  boolean take(K owner, Envelope envelope) {
    if (held.getOrDefault(owner, 0L) >= BYTES) {
      return false;
    }
    held.merge(owner, envelope.size() + OVERHEAD_BYTES, Long::sum);
    return true;
  }

  void giveBack(K owner, Envelope envelope) {
    held.merge(owner, -envelope.size() - OVERHEAD_BYTES, Long::sum);
  }
}
