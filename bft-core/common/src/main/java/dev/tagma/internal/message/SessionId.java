package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * The identifier of one of a client's sessions, which the client chooses.
 *
 * @param startSlot a slot that the history had reached when the client chose this id. A session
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
