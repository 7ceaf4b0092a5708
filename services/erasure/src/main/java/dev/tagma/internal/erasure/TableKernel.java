package dev.tagma.internal.erasure;

/** The kernel that looks up each byte's product in a table. It works on any JVM. */
final class TableKernel implements MultiplyAddKernel {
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
