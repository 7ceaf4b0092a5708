package dev.tagma.internal.usig.daemon;

import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;

/**
 * What a replica asks of its counter. Every request has the same size, so no input decides how much
 * is read or allocated.
 *
 * @param subject the hash to certify or to check, or a greeting's nonce
 * @param name the counter whose certificate is to be checked
 * @param proof that certificate, or a greeting's token
 */
@SuppressWarnings("ArrayRecordComponent") // Requests are never compared.
public record Request(Kind kind, long value, byte[] subject, byte[] name, byte[] proof) {
  /** The size of a subject, a name, a token and a key. */
  public static final int FIELD_BYTES = 32;

  private static final int VERSION = 1;
  private static final int BYTES = 2 + Long.BYTES + 3 * FIELD_BYTES;
  private static final byte[] UNUSED = new byte[FIELD_BYTES];

  /** What is asked. */
  public enum Kind {
    HELLO('H'),
    CREATE('C'),
    VERIFY('V');

    private final char code;

    Kind(char code) {
      this.code = code;
    }
  }

  public static Request hello(byte[] nonce, byte[] token) {
    return new Request(Kind.HELLO, 0, nonce, UNUSED, token);
  }

  public static Request create(long value, byte[] subject) {
    return new Request(Kind.CREATE, value, subject, UNUSED, UNUSED);
  }

  public static Request read(DataInputStream in) throws IOException {
    if (in.readByte() != VERSION) {
      throw new IOException("the request is not of version " + VERSION);
    }
    int code = in.readByte();
    for (Kind kind : Kind.values()) {
      if (kind.code == code) {
        return new Request(kind, in.readLong(), field(in), field(in), field(in));
      }
    }
    throw new IOException("the request is of no known kind");
  }

  public byte[] encode() {
    ByteBuffer out = ByteBuffer.allocate(BYTES).put((byte) VERSION).put((byte) kind.code);
    return out.putLong(value).put(subject).put(name).put(proof).array();
  }

  /** Reads one field. */
  public static byte[] field(DataInputStream in) throws IOException {
    byte[] field = new byte[FIELD_BYTES];
    in.readFully(field);
    return field;
  }
}
