package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Encodable;
import java.security.MessageDigest;
import javax.crypto.Mac;

/**
 * A secret key that one replica shares with one client. A MAC under it shows either of the two that
 * the other has sent a message, even if a third party carried the message. Unlike a signature, it
 * proves nothing to anyone else. Thread-safe.
 */
public final class MacKey {
  public static final int KEY_BYTES = 32;

  /** The length of a MAC, which is HMAC-SHA-256 cut to its first half (RFC 2104, section 5). */
  public static final int MAC_BYTES = 16;

  /** The kind of message that a MAC covers. A MAC for one kind is invalid for every other. */
  public enum Purpose {
    /** The digest of an envelope, from the client to the replica. */
    ENVELOPE(1),
    /** A reply, from the replica to the client. */
    REPLY(2);

    private final byte prefix;

    Purpose(int prefix) {
      this.prefix = (byte) prefix;
    }
  }

  private final Bytes secret;
  private final Mac hmac;

  public MacKey(Bytes secret) {
    this.secret = secret;
    hmac = Hkdf.hmac(secret.toByteArray());
  }

  public Bytes secret() {
    return secret;
  }

  public synchronized Bytes mac(Purpose purpose, Encodable message) {
    hmac.update(purpose.prefix);
    return Bytes.of(hmac.doFinal(message.encode()), 0, MAC_BYTES);
  }

  public boolean verify(Purpose purpose, Encodable message, Bytes mac) {
    return MessageDigest.isEqual(mac(purpose, message).toByteArray(), mac.toByteArray());
  }
}
