package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import java.util.HashMap;
import java.util.Map;

/**
 * Limits the rate at which each peer is sent messages again. A report of a few bytes can claim to
 * lack a whole window, and a faulty peer can repeat that claim for ever.
 *
 * <p>An answer of any size may be sent, and then counts as a debt that each tick reduces. So the
 * first answer is immediate and whole, and a peer that is sent 320 KiB waits ten ticks for the
 * next.
 */
public final class ResendBudget {
  public static final int BYTES_PER_TICK = 32 << 10;

  /** What a shorter message counts as, since each costs work however small it is. */
  public static final int MIN_MESSAGE_BYTES = 256;

  private final Host host;
  private final Map<ReplicaId, Long> debts = new HashMap<>();

  public ResendBudget(Host host) {
    this.host = host;
  }

  /** Returns the bytes that a message counts as. */
  public static int cost(Encodable message) {
    return Math.max(MIN_MESSAGE_BYTES, message.encode().length);
  }

  public void onTick() {
    debts.replaceAll((peer, debt) -> Math.max(0, debt - BYTES_PER_TICK));
  }

  /** Returns whether a peer may be answered now. */
  public boolean allows(ReplicaId peer) {
    return debts.getOrDefault(peer, 0L) < BYTES_PER_TICK;
  }

  /** Sends a part of an answer, and charges it to the peer. */
  public void send(ReplicaId peer, Encodable message) {
    debts.merge(peer, (long) cost(message), Long::sum);
    host.send(peer, message);
  }
}
