package dev.tagma.internal.usig;

import dev.tagma.internal.codec.Encoder;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;

/**
 * A builder of binary structures in the encoding of both TPM specifications: fixed-width integers,
 * with the most significant byte first.
 */
public final class TpmStruct {
  private final Encoder out = new Encoder();

  public TpmStruct u8(int value) {
    out.tag(value);
    return this;
  }

  public TpmStruct u16(int value) {
    return u8(value >>> 8).u8(value);
  }

  public TpmStruct u32(int value) {
    return u16(value >>> 16).u16(value);
  }

  public TpmStruct u64(long value) {
    out.fixed64(value);
    return this;
  }

  public TpmStruct raw(byte[] bytes) {
    out.raw(bytes);
    return this;
  }

  /** Writes bytes preceded by their 16-bit length, as TPM 2.0 encodes a buffer. */
  public TpmStruct sized16(byte[] bytes) {
    return u16(bytes.length).raw(bytes);
  }

  /** Writes bytes preceded by their 32-bit length, as TPM 1.2 encodes a buffer. */
  public TpmStruct sized32(byte[] bytes) {
    return u32(bytes.length).raw(bytes);
  }

  public byte[] toArray() {
    return out.toArray();
  }

  public byte[] sha1() {
    return hash("SHA-1");
  }

  public byte[] sha256() {
    return hash("SHA-256");
  }

  /**
   * Reads the next {@code length} bytes of a buffer. The length is checked first, so that a forged
   * length cannot cause a large allocation.
   */
  public static byte[] readBytes(ByteBuffer in, int length) {
    if (length < 0 || length > in.remaining()) {
      throw new BufferUnderflowException();
    }
    byte[] bytes = new byte[length];
    in.get(bytes);
    return bytes;
  }

  private byte[] hash(String algorithm) {
    try {
      return MessageDigest.getInstance(algorithm).digest(toArray());
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException(e);
    }
  }
}
