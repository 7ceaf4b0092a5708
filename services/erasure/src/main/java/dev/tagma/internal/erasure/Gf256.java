package dev.tagma.internal.erasure;

/**
 * Arithmetic in GF(2^8), the field of bytes modulo x^8 + x^4 + x^3 + x^2 + 1. Addition in this
 * field is XOR.
 */
final class Gf256 {
  static final int SIZE = 256;
  static final int MODULUS = 0x11d;

  private static final byte[][] PRODUCTS = new byte[SIZE][SIZE];
  private static final int[] INVERSES = new int[SIZE];

  static {
    for (int a = 1; a < SIZE; a++) {
      for (int b = 1; b < SIZE; b++) {
        int doubled = times(a, b >> 1) << 1;
        int product = (doubled < SIZE ? doubled : doubled ^ MODULUS) ^ (b % 2 * a);
        PRODUCTS[a][b] = (byte) product;
        if (product == 1) {
          INVERSES[a] = b;
        }
      }
    }
  }

  private Gf256() {}

  static int times(int a, int b) {
    return PRODUCTS[a][b] & 0xff;
  }

  /** Returns {@code a / b}. The divisor must not be zero. */
  static int divide(int a, int b) {
    return times(a, INVERSES[b]);
  }

  /**
   * Returns the products of a factor with all 256 bytes. The array is shared, and must not be
   * changed.
   */
  static byte[] multiplesOf(int factor) {
    return PRODUCTS[factor];
  }
}
