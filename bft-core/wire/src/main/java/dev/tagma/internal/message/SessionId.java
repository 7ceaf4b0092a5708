package dev.tagma.internal.message;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;

/**
 * One of a client's sessions. The client chooses it.
 *
 * @param stamp a slot that the log has reached. A session opens only if its stamp is above those of
 *     the client's evicted sessions, so replaying its first envelope can never bring one back
 * @param nonce a random number that tells sessions with one stamp apart
 */
public record SessionId(long stamp, long nonce) implements Encodable {
  public static SessionId read(Decoder in) {
    return new SessionId(in.number(), in.fixed64());
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(stamp).fixed64(nonce);
  }
}
