package dev.tagma.internal.xdr;

import dev.tagma.Bytes;
import java.nio.ByteBuffer;

/** Encodes values in XDR (RFC 4506), as {@link XdrReader} reads them. */
public final class XdrWriter {
  private static final int UNIT = 4;

  private ByteBuffer buffer = ByteBuffer.allocate(256);

  /**
   * Returns how many zero bytes pad data of this size to a multiple of four. For example, 5 bytes
   * need 3.
   */
  static int padding(int size) {
    return -size & (UNIT - 1);
  }

  public XdrWriter int32(int value) {
    reserve(Integer.BYTES).putInt(value);
    return this;
  }

  public XdrWriter int64(long value) {
    reserve(Long.BYTES).putLong(value);
    return this;
  }

  public XdrWriter bool(boolean value) {
    return int32(value ? 1 : 0);
  }

  public XdrWriter opaque(Bytes data) {
    return int32(data.size()).fixed(data);
  }

  /**
   * Writes data with padding but without a length. Use it for fixed-length opaque data, or for XDR
   * that is already encoded.
   */
  public XdrWriter fixed(Bytes data) {
    return fixed(ByteSlice.of(data));
  }

  public XdrWriter fixed(ByteSlice data) {
    int padding = padding(data.size());
    reserve(data.size() + padding).put(data.asByteBuffer()).position(size() + padding);
    return this;
  }

  public int size() {
    return buffer.position();
  }

  public Bytes toBytes() {
    return Bytes.of(buffer.array(), 0, size());
  }

  private ByteBuffer reserve(int bytes) {
    if (bytes > buffer.remaining()) {
      buffer =
          ByteBuffer.allocate(Math.max(size() + bytes, 2 * buffer.capacity())).put(buffer.flip());
    }
    return buffer;
  }
}
