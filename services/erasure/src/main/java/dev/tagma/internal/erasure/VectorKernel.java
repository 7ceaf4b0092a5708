package dev.tagma.internal.erasure;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/**
 * The kernel that multiplies 16 bytes at a time with the Vector API. A byte's product is the sum of
 * the products of its low and its high four bits. The 16 possible products for each half fit in one
 * register, so a shuffle looks them all up at once.
 */
final class VectorKernel implements MultiplyAddKernel {
  private static final VectorSpecies<Byte> LANES = ByteVector.SPECIES_128;
  private static final int HALF_BITS = 4;
  private static final byte LOW_HALF = 0xf;

  /**
   * For each factor, two vectors: its products with the 16 values of a byte's low half, and then
   * with the 16 values of the high half.
   */
  private final byte[][] tables = new byte[Gf256.SIZE][2 * LANES.length()];

  VectorKernel() {
    for (int factor = 0; factor < Gf256.SIZE; factor++) {
      for (int half = 0; half <= LOW_HALF; half++) {
        tables[factor][half] = (byte) Gf256.times(factor, half);
        tables[factor][LANES.length() + half] = (byte) Gf256.times(factor, half << HALF_BITS);
      }
    }
  }

  static boolean isAccelerated() {
    HotSpotDiagnosticMXBean vm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    return LANES.length() > LOW_HALF
        && vm != null
        && vm.getVMOption("TieredStopAtLevel").getValue().equals("4");
  }

  @Override
  public void addMultiple(int factor, byte[] source, byte[] target) {
    ByteVector low = ByteVector.fromArray(LANES, tables[factor], 0);
    ByteVector high = ByteVector.fromArray(LANES, tables[factor], LANES.length());
    int end = LANES.loopBound(target.length);
    for (int i = 0; i < end; i += LANES.length()) {
      ByteVector bytes = ByteVector.fromArray(LANES, source, i);
      ByteVector.fromArray(LANES, target, i)
          .lanewise(VectorOperators.XOR, bytes.and(LOW_HALF).selectFrom(low))
          .lanewise(
              VectorOperators.XOR,
              bytes.lanewise(VectorOperators.LSHR, HALF_BITS).selectFrom(high))
          .intoArray(target, i);
    }
    TableKernel.addMultipleFrom(end, factor, source, target);
  }
}
