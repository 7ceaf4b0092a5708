package dev.tagma.internal.erasure;

/** The one loop in which a code spends its time. */
interface Kernel {
  /**
   * Adds {@code factor} times each byte of {@code source} to that of {@code target}, which is as
   * long.
   */
  void addMultiple(int factor, byte[] source, byte[] target);

  /**
   * Returns the vector kernel if the JVM was given its module and makes it fast. On JDK 17, or
   * without the optimising compiler, it is far slower than a table.
   */
  static Kernel fastest() {
    return Runtime.version().feature() >= 25
            && ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent()
            && VectorKernel.isAccelerated()
        ? new VectorKernel()
        : new TableKernel();
  }
}
