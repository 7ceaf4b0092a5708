package dev.tagma.internal.net;

import java.util.Optional;

/** What passes on one connection after the TLS handshake, and before it carries messages. */
interface Preamble {
  /** The connection. */
  interface Line {
    void send(byte[] message);

    /** Closes it, through no fault of the peer. */
    void close(String reason);

    /** Does so once the peer has had time to read what was sent. */
    void closeSoon(String reason);
  }

  /** Returns the first message that this end sends. */
  byte[] greeting();

  /**
   * Takes the peer's next message, and returns whether the preamble is over.
   *
   * @throws dev.tagma.internal.codec.MalformedException if the peer breaks a rule
   */
  boolean take(byte[] message, Line line);

  /** Returns why the peer may have hung up. */
  default Optional<String> causeOfHangUp() {
    return Optional.empty();
  }

  /** Is told that the connection closed before the preamble was over. */
  default void abandoned() {}
}
