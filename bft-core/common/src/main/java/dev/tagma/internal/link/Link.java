package dev.tagma.internal.link;

import dev.tagma.internal.cluster.Principal;

/** An authenticated connection that carries whole messages. Thread-safe. */
public interface Link {
  Principal peer();

  /**
   * Sends a message. The caller must not change the array afterwards.
   *
   * <p>This never blocks. The message is dropped if the connection has closed or too many bytes are
   * waiting to be sent, so a sender must resend whatever is still needed.
   */
  void send(byte[] message);

  /** Closes the connection because the peer has broken a rule, and logs the reason. */
  void reject(String reason);
}
