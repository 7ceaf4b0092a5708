package dev.tagma.internal.net.io;

import java.util.concurrent.atomic.AtomicInteger;

/**
 * The limits on what one principal may use of this process, over all its connections.
 *
 * @param incoming the byte budget for messages that have been received and not yet dealt with
 * @param outgoing the byte budget for messages that are waiting to be sent
 * @param connections how many connections the principal has open
 */
public record PeerLimits(ByteBudget incoming, ByteBudget outgoing, AtomicInteger connections) {
  public static final int INCOMING_BYTES = 16 << 20;
  static final int OUTGOING_BYTES = 48 << 20;
  public static final int CONNECTIONS = 4096;

  /**
   * The bytes that each message counts for in addition to its length. This bounds the number of
   * small messages in a budget.
   */
  public static final int MESSAGE_OVERHEAD_BYTES = 512;

  /**
   * A connection may always have one message of up to this size waiting in each direction, even if
   * its principal's budget is used up. So one process cannot shut out other processes that share
   * its identity.
   */
  static final int SMALL_MESSAGE_BYTES = 4096;

  public PeerLimits() {
    this(new ByteBudget(INCOMING_BYTES), new ByteBudget(OUTGOING_BYTES), new AtomicInteger());
  }
}
