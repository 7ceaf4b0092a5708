package dev.tagma.internal.erasure;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * The homomorphic fingerprint function of the Loft paper (Hendricks, Ganger and Reiter, 2007;
 * sections 3.1.1 and 4). Each 16 bytes of a fragment are a coefficient of a polynomial, and the
 * fingerprint is that polynomial's value at a given point. Two different fragments of k
 * coefficients have the same fingerprint at fewer than k of the 2^128 points. Not thread-safe.
 *
 * <p>The field consists of the polynomials over {@link Gf256} modulo x^16 + x^3 + x + 6, with byte
 * i as the coefficient of x^i. So a fingerprint is linear over the erasure code's own field:
 * encoding the fingerprints of the data fragments gives the fingerprints of the encoded fragments.
 */
public final class Fingerprinter {
  public static final int BYTES = 16;

  /** The coefficients of x^0 to x^3 in x^3 + x + 6, which is what x^16 reduces to in the field. */
  private static final int[] REMAINDER = {6, 1, 0, 1};

  private static final VarHandle LONGS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
  private static final long TOP_BITS = 0x8080808080808080L;

  /**
   * The multiplication table for the current point. For each of the 16 byte positions and each byte
   * value, two longs hold the low and the high half of that byte's product with the point.
   */
  private final long[] products = new long[2 * BYTES * Gf256.SIZE];

  /**
   * Sets the evaluation point to the first 16 bytes of {@code point}, and returns this
   * fingerprinter. Whoever makes the fragments must not know the point before they are fixed, or
   * could construct a collision.
   */
  public Fingerprinter setPoint(byte[] point) {
    long low = (long) LONGS.get(point, 0);
    long high = (long) LONGS.get(point, Long.BYTES);
    for (int position = 0; position < BYTES; position++) {
      fillProducts(position, low, high);
      int overflow = (int) (high >>> 56);
      high = high << 8 | low >>> 56;
      low <<= 8;
      for (int i = 0; i < REMAINDER.length; i++) {
        low ^= (long) Gf256.times(overflow, REMAINDER[i]) << (8 * i);
      }
    }
    return this;
  }

  /** Returns the fingerprint of a fragment whose length is a multiple of 16. */
  public byte[] fingerprint(byte[] fragment) {
    long[] table = products;
    long low = 0;
    long high = 0;
    // Horner's rule: multiply the value so far by the point, and add the next coefficient.
    for (int at = 0; at < fragment.length; at += BYTES) {
      long nextLow = (long) LONGS.get(fragment, at);
      long nextHigh = (long) LONGS.get(fragment, at + Long.BYTES);
      for (int position = 0; position < Long.BYTES; position++) {
        int first = tableIndex(position, (int) (low >>> (8 * position)) & 0xff);
        int second = tableIndex(position + Long.BYTES, (int) (high >>> (8 * position)) & 0xff);
        nextLow ^= table[first] ^ table[second];
        nextHigh ^= table[first + 1] ^ table[second + 1];
      }
      low = nextLow;
      high = nextHigh;
    }
    byte[] result = new byte[BYTES];
    LONGS.set(result, 0, low);
    LONGS.set(result, Long.BYTES, high);
    return result;
  }

  /**
   * Fills the table's entries for one byte position. The arguments {@code low} and {@code high} are
   * the product of the point with the byte value 1 at that position.
   */
  private void fillProducts(int position, long low, long high) {
    for (int bit = 1; bit < Gf256.SIZE; bit <<= 1) {
      for (int rest = 0; rest < bit; rest++) {
        products[tableIndex(position, bit + rest)] = products[tableIndex(position, rest)] ^ low;
        products[tableIndex(position, bit + rest) + 1] =
            products[tableIndex(position, rest) + 1] ^ high;
      }
      low = doubleEachByte(low);
      high = doubleEachByte(high);
    }
  }

  private static int tableIndex(int position, int value) {
    return 2 * (position * Gf256.SIZE + value);
  }

  /** Multiplies each of eight bytes by 2 in GF(2^8). */
  private static long doubleEachByte(long bytes) {
    return ((bytes & ~TOP_BITS) << 1) ^ (((bytes & TOP_BITS) >>> 7) * (Gf256.MODULUS & 0xff));
  }
}
