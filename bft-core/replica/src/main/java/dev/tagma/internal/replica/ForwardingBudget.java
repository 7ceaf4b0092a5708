package dev.tagma.internal.replica;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.message.Envelope;
import java.util.HashMap;
import java.util.Map;

/**
 * Limits what a backup forwards for each client. Forwards share a connection with the backup's
 * votes, which a flooding client must not crowd out. What is over the budget waits.
 */
final class ForwardingBudget {
  private static final long BYTES_PER_TICK = 128 << 10;

  /** The least that an envelope counts for, since each costs the primary a signature check. */
  private static final long ENVELOPE_BYTES = 4 << 10;

  private final Map<ClientId, Long> debts = new HashMap<>();

  boolean allows(Envelope envelope) {
    long debt = debts.getOrDefault(envelope.header().client(), 0L);
    if (debt >= BYTES_PER_TICK) {
      return false;
    }
    debts.put(envelope.header().client(), debt + Math.max(envelope.size(), ENVELOPE_BYTES));
    return true;
  }

  void tick() {
    debts.replaceAll((client, debt) -> debt - BYTES_PER_TICK);
    debts.values().removeIf(debt -> debt <= 0);
  }
}
