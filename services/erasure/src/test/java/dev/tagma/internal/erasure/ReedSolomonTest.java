package dev.tagma.internal.erasure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

@Tag("jdk")
class ReedSolomonTest {
  private final Random random = new Random(1);

  static Stream<MultiplyAddKernel> kernels() {
    return Stream.of(new TableKernel(), new VectorKernel());
  }

  @Test
  void theProductTableMatchesPolynomialMultiplicationOverGf2() {
    for (int a = 0; a < 256; a++) {
      for (int b = 0; b < 256; b++) {
        int product = 0;
        for (int bit = 0; bit < 8; bit++) {
          product ^= (b >> bit & 1) * (a << bit);
        }
        for (int bit = 14; bit >= 8; bit--) {
          product ^= (product >> bit & 1) * (0x11d << (bit - 8));
        }
        assertThat(Gf256.times(a, b)).isEqualTo(product);
      }
    }
  }

  @ParameterizedTest
  @MethodSource("kernels")
  void aKernelMultipliesByEveryFactorAtEveryLength(MultiplyAddKernel kernel) {
    for (int factor = 0; factor < 256; factor++) {
      List<byte[]> arrays = randomFragments(random, 2, factor * 3);
      byte[] expected = arrays.get(1).clone();
      for (int i = 0; i < expected.length; i++) {
        expected[i] ^= (byte) Gf256.times(factor, arrays.get(0)[i] & 0xff);
      }
      kernel.addMultiple(factor, arrays.get(0), arrays.get(1));
      assertThat(arrays.get(1)).isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @MethodSource("kernels")
  void everyChoiceOfEnoughFragmentsGivesTheDataBack(MultiplyAddKernel kernel) {
    for (int m = 1; m <= 6; m++) {
      ReedSolomon code = new ReedSolomon(m, kernel);
      List<byte[]> data = randomFragments(random, m, 70);
      for (long chosen = 0; chosen < 1 << 10; chosen++) {
        if (Long.bitCount(chosen) == m) {
          assertDecodes(code, data, BitSet.valueOf(new long[] {chosen}).stream());
        }
      }
    }
  }

  @Test
  void theWidestCodesDecodeToo() {
    for (int m : List.of(2, 31, 128, 256)) {
      assertDecodes(
          new ReedSolomon(m),
          randomFragments(random, m, 5),
          random.ints(0, 256).distinct().limit(m));
    }
  }

  @Test
  void theEncodingMatrixThatStoredDataDependsOnIsUnchanged() {
    List<byte[]> identity =
        List.of(new byte[] {1, 0, 0}, new byte[] {0, 1, 0}, new byte[] {0, 0, 1});
    ReedSolomon code = new ReedSolomon(3);
    assertThat(code.encode(identity, 1)).containsExactly(0, 1, 0);
    assertThat(code.encode(identity, 3)).containsExactly(1, 1, 1);
    // In GF(2^8), the Cauchy row 3/4, 2/5, 1/6 is multiplied by 4/3, so that its first factor is 1.
    assertThat(code.encode(identity, 4)).containsExactly(1, 196, 83);
  }

  @Test
  void fragmentsOfTheWrongNumberOrLengthAreRefused() {
    ReedSolomon code = new ReedSolomon(2);
    assertThatThrownBy(() -> code.decode(Map.of(0, new byte[1])))
        .hasMessage("this code takes 2 fragments, not 1");
    assertThatThrownBy(() -> code.encode(List.of(new byte[1], new byte[2]), 2))
        .hasMessage("the fragments differ in length");
  }

  static List<byte[]> randomFragments(Random random, int count, int length) {
    List<byte[]> data = Stream.generate(() -> new byte[length]).limit(count).toList();
    data.forEach(random::nextBytes);
    return data;
  }

  private static void assertDecodes(ReedSolomon code, List<byte[]> data, IntStream indices) {
    Map<Integer, byte[]> fragments = new HashMap<>();
    indices.forEach(index -> fragments.put(index, code.encode(data, index)));
    assertThat(code.decode(fragments)).containsExactlyElementsOf(data);
  }
}
