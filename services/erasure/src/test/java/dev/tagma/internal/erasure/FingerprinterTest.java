package dev.tagma.internal.erasure;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("jdk")
class FingerprinterTest {
  private final Random random = new Random(2);

  @Test
  void encodingTheFingerprintsGivesTheFingerprintsOfTheEncodedFragments() {
    Fingerprinter fingerprinter = new Fingerprinter();
    for (int m = 1; m <= 12; m++) {
      ReedSolomon code = new ReedSolomon(m);
      fingerprinter.setPoint(randomFieldElement());
      List<byte[]> data = ReedSolomonTest.randomFragments(random, m, 16 * (1 + random.nextInt(40)));
      List<byte[]> fingerprints = data.stream().map(fingerprinter::fingerprint).toList();
      for (int index = 0; index < 3 * m; index++) {
        assertThat(fingerprinter.fingerprint(code.encode(data, index)))
            .isEqualTo(code.encode(fingerprints, index));
      }
    }
  }

  @Test
  void aFingerprintIsThePolynomialsValueAtThePoint() {
    byte[] point = randomFieldElement();
    byte[] fragment = ReedSolomonTest.randomFragments(random, 1, 16 * 50).get(0);
    byte[] value = new byte[16];
    for (int i = 0; i < fragment.length; i++) {
      value = i % 16 == 0 ? times(value, point) : value;
      value[i % 16] ^= fragment[i];
    }
    assertThat(new Fingerprinter().setPoint(point).fingerprint(fragment)).isEqualTo(value);
  }

  /**
   * Squaring x 128 times gives x^(256^16) = x, so the degree of every irreducible factor of the
   * modulus divides 16. No earlier power equals x, so not all of the degrees divide 8. Hence one
   * factor has degree 16, and is the modulus itself.
   */
  @Test
  void theModulusIsIrreducible() {
    byte[] x = Arrays.copyOf(new byte[] {0, 1}, 16);
    byte[] power = x;
    for (int squarings = 1; squarings <= 8 * 16; squarings++) {
      power = times(power, power);
      assertThat(Arrays.equals(power, x)).isEqualTo(squarings == 8 * 16);
    }
  }

  private byte[] randomFieldElement() {
    return ReedSolomonTest.randomFragments(random, 1, 16).get(0);
  }

  private static byte[] times(byte[] a, byte[] b) {
    byte[] product = new byte[31];
    for (int i = 0; i < 16; i++) {
      for (int j = 0; j < 16; j++) {
        product[i + j] ^= (byte) Gf256.times(a[i] & 0xff, b[j] & 0xff);
      }
    }
    for (int i = 30; i >= 16; i--) {
      product[i - 13] ^= product[i];
      product[i - 15] ^= product[i];
      product[i - 16] ^= (byte) Gf256.times(product[i] & 0xff, 6);
    }
    return Arrays.copyOf(product, 16);
  }
}
