package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import java.math.BigInteger;

/**
 * A point on edwards25519, with slow but simple arithmetic. Tests use it to craft signatures that
 * no library would make.
 */
record EdwardsPoint(BigInteger x, BigInteger y) {
  static final BigInteger P = BigInteger.TWO.pow(255).subtract(BigInteger.valueOf(19));
  static final BigInteger ORDER =
      BigInteger.TWO.pow(252).add(new BigInteger("27742317777372353535851937790883648493"));
  static final EdwardsPoint NEUTRAL = new EdwardsPoint(BigInteger.ZERO, BigInteger.ONE);
  static final EdwardsPoint OF_ORDER_TWO =
      new EdwardsPoint(BigInteger.ZERO, P.subtract(BigInteger.ONE));
  static final EdwardsPoint BASE = new EdwardsPoint(
      new BigInteger(
          "15112221349535400772501151409588531511454012693041857206046113283949847762202"),
      divide(BigInteger.valueOf(4), BigInteger.valueOf(5)));

  private static final BigInteger D =
      divide(BigInteger.valueOf(-121665), BigInteger.valueOf(121666));

  EdwardsPoint plus(EdwardsPoint other) {
    BigInteger t = D.multiply(x).multiply(other.x).multiply(y).multiply(other.y);
    return new EdwardsPoint(
        divide(x.multiply(other.y).add(y.multiply(other.x)), BigInteger.ONE.add(t)),
        divide(y.multiply(other.y).add(x.multiply(other.x)), BigInteger.ONE.subtract(t)));
  }

  EdwardsPoint times(BigInteger scalar) {
    EdwardsPoint sum = NEUTRAL;
    for (int bit = scalar.bitLength() - 1; bit >= 0; bit--) {
      sum = sum.plus(sum).plus(scalar.testBit(bit) ? this : NEUTRAL);
    }
    return sum;
  }

  Bytes encode() {
    return littleEndian(x.testBit(0) ? y.setBit(255) : y);
  }

  static Bytes littleEndian(BigInteger number) {
    byte[] bytes = new byte[32];
    for (int i = 0; i < bytes.length; i++) {
      bytes[i] = number.shiftRight(8 * i).byteValue();
    }
    return Bytes.of(bytes);
  }

  static BigInteger number(byte[] littleEndian) {
    BigInteger number = BigInteger.ZERO;
    for (int i = littleEndian.length - 1; i >= 0; i--) {
      number = number.shiftLeft(8).add(BigInteger.valueOf(littleEndian[i] & 0xff));
    }
    return number;
  }

  private static BigInteger divide(BigInteger a, BigInteger b) {
    return a.multiply(b.modInverse(P)).mod(P);
  }
}
