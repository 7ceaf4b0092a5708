package dev.tagma.internal.replica.viewchange;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.message.Envelope;
import java.util.HashMap;
import java.util.Map;

/**
 * Limits the rate at which a backup forwards each client's envelopes to the primary. Forwards share
 * a connection with the backup's votes, which a flooding client must not crowd out. An envelope
 * that exceeds the budget waits for a later tick.
 */
final class ForwardingBudget {
  private static final long BYTES_PER_TICK = 128 << 10;

  /** The least that an envelope is charged, since each one costs the primary a signature check. */
  private static final long MIN_ENVELOPE_BYTES = 4 << 10;

  private final Map<ClientId, Long> debts = new HashMap<>();

  /**
   * Charges an envelope to its client and returns true, unless that client has used up its budget
   * for this tick.
   */
  boolean tryCharge(Envelope envelope) {
    long debt = debts.getOrDefault(envelope.header().client(), 0L);
    if (debt >= BYTES_PER_TICK) {
      return false;
    }
    debts.put(envelope.header().client(), debt + Math.max(envelope.size(), MIN_ENVELOPE_BYTES));
    return true;
  }

  void tick() {
    debts.replaceAll((client, debt) -> debt - BYTES_PER_TICK);
    debts.values().removeIf(debt -> debt <= 0);
  }
}
