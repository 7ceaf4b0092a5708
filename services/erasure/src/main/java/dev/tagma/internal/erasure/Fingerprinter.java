package dev.tagma.internal.erasure;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/**
 * The evaluation fingerprint of Hendricks, Ganger and Reiter. Each 16 bytes of a fragment are a
 * coefficient of a polynomial, which is evaluated at a point. Two different fragments of k
 * coefficients agree at fewer than k of the 2^128 points. Not thread-safe.
 *
 * <p>The field is that of polynomials over {@link Gf256} modulo x^16 + x^3 + x + 6, with byte i as
 * the factor of x^i. So a fingerprint is linear over the code's own field: the fingerprints of the
 * data, encoded, are the fingerprints of the encoded fragments.
 */
public final class Fingerprinter {
  public static final int BYTES = 16;

  /** The factors of x^0 to x^3 in the remainder of x^16. */
  private static final int[] REMAINDER = {6, 1, 0, 1};

  private static final VarHandle LONGS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
  private static final long TOP_BITS = 0x8080808080808080L;

  /**
   * For each place in an element and each byte there, the two halves of its product with the point.
   */
  private final long[] products = new long[2 * BYTES * Gf256.SIZE];

  /**
   * Sets the point, which must not be known before the fragments are fixed, from its first 16
   * bytes.
   */
  public Fingerprinter at(byte[] point) {
    long low = (long) LONGS.get(point, 0);
    long high = (long) LONGS.get(point, Long.BYTES);
    for (int place = 0; place < BYTES; place++) {
      fill(place, low, high);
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
  public byte[] of(byte[] fragment) {
    long[] table = products;
    long low = 0;
    long high = 0;
    for (int at = 0; at < fragment.length; at += BYTES) {
      long nextLow = (long) LONGS.get(fragment, at);
      long nextHigh = (long) LONGS.get(fragment, at + Long.BYTES);
      for (int place = 0; place < Long.BYTES; place++) {
        int first = slot(place, (int) (low >>> (8 * place)) & 0xff);
        int second = slot(place + Long.BYTES, (int) (high >>> (8 * place)) & 0xff);
        nextLow ^= table[first] ^ table[second];
        nextHigh ^= table[first + 1] ^ table[second + 1];
      }
      low = nextLow;
      high = nextHigh;
    }
    byte[] print = new byte[BYTES];
    LONGS.set(print, 0, low);
    LONGS.set(print, Long.BYTES, high);
    return print;
  }

  /** Fills one place's products, given that with the byte 1. */
  private void fill(int place, long low, long high) {
    for (int bit = 1; bit < Gf256.SIZE; bit <<= 1) {
      for (int rest = 0; rest < bit; rest++) {
        products[slot(place, bit + rest)] = products[slot(place, rest)] ^ low;
        products[slot(place, bit + rest) + 1] = products[slot(place, rest) + 1] ^ high;
      }
      low = doubleEachByte(low);
      high = doubleEachByte(high);
    }
  }

  private static int slot(int place, int value) {
    return 2 * (place * Gf256.SIZE + value);
  }

  private static long doubleEachByte(long bytes) {
    return ((bytes & ~TOP_BITS) << 1) ^ (((bytes & TOP_BITS) >>> 7) * (Gf256.MODULUS & 0xff));
  }
}
