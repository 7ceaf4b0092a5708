package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Encodable;
import java.util.HashMap;
import java.util.Map;

/**
 * Limits the rate at which messages are resent to each peer. A progress report of a few bytes can
 * claim that its sender lacks a whole window, and a Byzantine peer can repeat that claim for ever.
 *
 * <p>The messages that are resent for one report are an <i>answer</i>, which may have any size. Its
 * bytes then count as the peer's debt, which each tick of 50 ms reduces by {@link #BYTES_PER_TICK}.
 * So the first answer is immediate and complete, and a peer that is sent 320 KiB waits ten ticks
 * for the next answer.
 */
public final class ResendBudget {
  public static final int BYTES_PER_TICK = 32 << 10;

  /**
   * The least that a message is charged, since handling a message costs work however small it is.
   */
  public static final int MIN_MESSAGE_BYTES = 256;

  private final ProtocolNetwork network;
  private final Map<ReplicaId, Long> debts = new HashMap<>();

  public ResendBudget(ProtocolNetwork network) {
    this.network = network;
  }

  /** Returns the bytes that resending a message adds to a peer's debt. */
  public static int cost(Encodable message) {
    return Math.max(MIN_MESSAGE_BYTES, message.encode().length);
  }

  public void onTick() {
    debts.replaceAll((peer, debt) -> Math.max(0, debt - BYTES_PER_TICK));
  }

  /** Returns whether a peer's debt is low enough for it to be sent another answer now. */
  public boolean allows(ReplicaId peer) {
    return debts.getOrDefault(peer, 0L) < BYTES_PER_TICK;
  }

  /** Sends one message of an answer, and adds its cost to the peer's debt. */
  public void send(ReplicaId peer, Encodable message) {
    debts.merge(peer, (long) cost(message), Long::sum);
    network.send(peer, message);
  }
}
