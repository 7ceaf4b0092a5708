package dev.tagma.internal.net;

import java.util.Optional;

/**
 * The exchange on one connection that follows the TLS handshake and comes before any other message.
 * It begins with a hello from each end, and decides whether the two ends may talk. Each connection
 * has its own instance.
 */
interface PeerHandshake {
  /** The operations that a peer handshake can perform on its connection. */
  interface Control {
    void send(byte[] message);

    /** Closes the connection now, without blaming the peer. */
    void close(String reason);

    /**
     * Closes the connection after a delay in which the peer can read what was sent, without blaming
     * the peer.
     */
    void closeSoon(String reason);
  }

  /** Returns the first message that this end sends. */
  byte[] hello();

  /**
   * Handles the peer's next message, and returns whether the handshake has now succeeded.
   *
   * @throws dev.tagma.internal.codec.MalformedException if the peer breaks a rule
   */
  boolean onMessage(byte[] message, Control connection);

  /**
   * Returns the likely reason why the peer closed the connection, if the handshake has revealed
   * one.
   */
  default Optional<String> peerCloseReason() {
    return Optional.empty();
  }

  /** Called if the connection closed before the handshake succeeded. */
  default void onAbandoned() {}
}
