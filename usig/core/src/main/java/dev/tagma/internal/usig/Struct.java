package dev.tagma.internal.usig;

import dev.tagma.internal.codec.Encoder;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;

/** Writes a structure as both TPM specifications do: fixed widths, the highest byte first. */
public final class Struct {
  private final Encoder out = new Encoder();

  public Struct u8(int value) {
    out.tag(value);
    return this;
  }

  public Struct u16(int value) {
    return u8(value >>> 8).u8(value);
  }

  public Struct u32(int value) {
    return u16(value >>> 16).u16(value);
  }

  public Struct u64(long value) {
    out.fixed64(value);
    return this;
  }

  public Struct raw(byte[] bytes) {
    out.raw(bytes);
    return this;
  }

  /** Writes bytes after their length, as TPM 2.0 does. */
  public Struct sized16(byte[] bytes) {
    return u16(bytes.length).raw(bytes);
  }

  /** Writes bytes after their length, as TPM 1.2 does. */
  public Struct sized32(byte[] bytes) {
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

  /** Reads bytes, and allocates nothing for a length that the input lacks. */
  public static byte[] take(ByteBuffer in, int length) {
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
