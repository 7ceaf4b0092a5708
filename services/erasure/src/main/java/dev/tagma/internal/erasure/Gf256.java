package dev.tagma.internal.erasure;

/** The field of bytes, modulo x^8 + x^4 + x^3 + x^2 + 1. To add is to XOR. */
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

  /** Divides by what is not zero. */
  static int divide(int a, int b) {
    return times(a, INVERSES[b]);
  }

  /** Returns a factor's product with each byte, in an array that must not be changed. */
  static byte[] multiplesOf(int factor) {
    return PRODUCTS[factor];
  }
}
