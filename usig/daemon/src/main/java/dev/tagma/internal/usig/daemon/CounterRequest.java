package dev.tagma.internal.usig.daemon;

import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * A replica's request to its trusted counter. Every request has the same size, so no input decides
 * how much the counter reads or allocates.
 *
 * @param value the counter value to certify or to verify
 * @param subject the hash to certify or to verify, or for HELLO a nonce
 * @param name for VERIFY, the name of the counter that made the proof
 * @param proofOrToken for VERIFY, the proof to verify; for HELLO, the counter's token
 */
@SuppressWarnings("ArrayRecordComponent") // Requests are never compared.
public record CounterRequest(
    Kind kind, long value, byte[] subject, byte[] name, byte[] proofOrToken) {
  /** The size of a subject, a counter's name, a token, a key and an HMAC proof. */
  public static final int FIELD_BYTES = 32;

  private static final int VERSION = 1;
  private static final int BYTES = 2 + Long.BYTES + 3 * FIELD_BYTES;
  private static final byte[] UNUSED = new byte[FIELD_BYTES];

  /** What a request asks the counter to do. */
  public enum Kind {
    /**
     * Authenticates the connection with the token, and asks for the counter's value and identity.
     */
    HELLO('H'),
    /** Asks for a USIG certificate that binds the subject to the value. */
    CREATE('C'),
    /** Asks whether a proof of the HMAC form is valid. */
    VERIFY('V');

    private final char code;

    Kind(char code) {
      this.code = code;
    }
  }

  public static CounterRequest hello(byte[] nonce, byte[] token) {
    return new CounterRequest(Kind.HELLO, 0, nonce, UNUSED, token);
  }

  public static CounterRequest create(long value, byte[] subject) {
    return new CounterRequest(Kind.CREATE, value, subject, UNUSED, UNUSED);
  }

  public static CounterRequest read(DataInputStream in) throws IOException {
    if (in.readByte() != VERSION) {
      throw new IOException("the request is not of version " + VERSION);
    }
    int code = in.readByte();
    for (Kind kind : Kind.values()) {
      if (kind.code == code) {
        return new CounterRequest(kind, in.readLong(), readField(in), readField(in), readField(in));
      }
    }
    throw new IOException("the request is of no known kind");
  }

  public byte[] encode() {
    ByteBuffer out = ByteBuffer.allocate(BYTES).put((byte) VERSION).put((byte) kind.code);
    return out.putLong(value).put(subject).put(name).put(proofOrToken).array();
  }

  /** Reads one field of {@link #FIELD_BYTES} bytes. */
  public static byte[] readField(DataInputStream in) throws IOException {
    byte[] field = new byte[FIELD_BYTES];
    in.readFully(field);
    return field;
  }
}
