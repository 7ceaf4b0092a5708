package dev.tagma.internal.erasure;

/** Looks up each product. */
final class TableKernel implements Kernel {
  @Override
  public void addMultiple(int factor, byte[] source, byte[] target) {
    addMultipleFrom(0, factor, source, target);
  }

  static void addMultipleFrom(int from, int factor, byte[] source, byte[] target) {
    byte[] multiples = Gf256.multiplesOf(factor);
    for (int i = from; i < target.length; i++) {
      target[i] ^= multiples[source[i] & 0xff];
    }
  }
}
