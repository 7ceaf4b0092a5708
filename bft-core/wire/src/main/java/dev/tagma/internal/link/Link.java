package dev.tagma.internal.link;

import dev.tagma.internal.cluster.Principal;

/** An authenticated connection that carries whole messages. Thread-safe. */
public interface Link {
  Principal peer();

  /**
   * Sends a message, which must not be changed afterwards. This never blocks: the message is
   * dropped if the connection has closed or too much waits to be sent, so senders must resend what
   * is still needed.
   */
  void send(byte[] message);

  /** Closes the connection because the peer broke a rule, which is logged. */
  void reject(String reason);
}
