package dev.tagma.internal.erasure;

/** The multiply-and-add loop over GF(2^8), in which erasure coding spends nearly all its time. */
interface MultiplyAddKernel {
  /**
   * Computes {@code target[i] ^= factor * source[i]} in GF(2^8) for every i. The two arrays must
   * have the same length.
   */
  void addMultiple(int factor, byte[] source, byte[] target);

  /**
   * Returns the vector kernel on JDK 25 or later, if the JVM has the module
   * {@code jdk.incubator.vector} and its optimising compiler is on. Otherwise it returns the table
   * kernel, because on JDK 17 or without that compiler the vector kernel is far slower.
   */
  static MultiplyAddKernel fastest() {
    return Runtime.version().feature() >= 25
            && ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent()
            && VectorKernel.isAccelerated()
        ? new VectorKernel()
        : new TableKernel();
  }
}
