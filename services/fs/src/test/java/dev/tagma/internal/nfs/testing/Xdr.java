package dev.tagma.internal.nfs.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;

/**
 * An XDR encoder and decoder for tests. It shares no code with the gateway, so that a mistake in
 * the gateway's XDR code cannot cancel itself out.
 */
public final class Xdr {
  private final ByteArrayOutputStream out = new ByteArrayOutputStream();

  public static Bytes opaque(ByteBuffer in) {
    byte[] data = new byte[in.getInt()];
    in.get(data);
    while (in.position() % 4 != 0) {
      assertThat(in.get()).as("padding").isZero();
    }
    return Bytes.of(data);
  }

  public static boolean bool(ByteBuffer in) {
    int value = in.getInt();
    assertThat(value).as("a boolean").isBetween(0, 1);
    return value == 1;
  }

  public Xdr ints(int... values) {
    for (int value : values) {
      out.writeBytes(ByteBuffer.allocate(4).putInt(value).array());
    }
    return this;
  }

  /** Appends a 64-bit number, which XDR calls a hyper integer. */
  public Xdr hyper(long value) {
    return ints((int) (value >>> 32), (int) value);
  }

  /**
   * Appends variable-length opaque data: its length, its bytes, and padding to a multiple of four.
   */
  public Xdr data(Bytes data) {
    ints(data.size()).raw(data.toByteArray());
    return raw(new byte[(4 - data.size() % 4) % 4]);
  }

  public Xdr text(String text) {
    return data(Bytes.utf8(text));
  }

  public Xdr then(Xdr more) {
    return raw(more.toArray());
  }

  public Xdr raw(byte[] bytes) {
    out.writeBytes(bytes);
    return this;
  }

  public byte[] toArray() {
    return out.toByteArray();
  }
}
