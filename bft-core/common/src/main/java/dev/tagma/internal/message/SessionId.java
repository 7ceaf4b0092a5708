package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * The identifier of one of a client's sessions, which the client chooses.
 *
 * @param startSlot the earliest slot in which the session may open. It is 1 at first, and after a
 *     reply that the session is not open, the client takes that reply's slot plus 1. A session
 *     opens only if its start slot is above that of every evicted session of the client. So sending
 *     an evicted session's first envelope again can never reopen it
 * @param nonce a random number that tells apart sessions with the same start slot
 */
public record SessionId(long startSlot, long nonce) implements Encodable {
  public static SessionId read(Decoder in) {
    return new SessionId(in.number(), in.fixed64());
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(startSlot).fixed64(nonce);
  }
}
