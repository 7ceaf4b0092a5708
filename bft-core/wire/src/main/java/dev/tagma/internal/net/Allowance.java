package dev.tagma.internal.net;

import java.util.concurrent.atomic.AtomicInteger;

/** What one principal may use of this process, over all its connections. */
record Allowance(Share incoming, Share outgoing, AtomicInteger connections) {
  static final int INCOMING_BYTES = 16 << 20;
  static final int OUTGOING_BYTES = 48 << 20;
  static final int CONNECTIONS = 4096;

  /** What a message counts for beyond its length, which bounds the number of small ones. */
  static final int MESSAGE_OVERHEAD_BYTES = 512;

  /**
   * A connection may always have one message of up to this size waiting in each direction, so that
   * one process cannot shut out the others that share its identity.
   */
  static final int SMALL_MESSAGE_BYTES = 4096;

  Allowance() {
    this(new Share(INCOMING_BYTES), new Share(OUTGOING_BYTES), new AtomicInteger());
  }
}
