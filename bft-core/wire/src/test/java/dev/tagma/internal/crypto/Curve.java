package dev.tagma.internal.crypto;

import dev.tagma.Bytes;
import java.math.BigInteger;

/**
 * Slow arithmetic on edwards25519, with which a test crafts signatures that no library would make.
 */
record Curve(BigInteger x, BigInteger y) {
  static final BigInteger P = BigInteger.TWO.pow(255).subtract(BigInteger.valueOf(19));
  static final BigInteger ORDER =
      BigInteger.TWO.pow(252).add(new BigInteger("27742317777372353535851937790883648493"));
  static final Curve NEUTRAL = new Curve(BigInteger.ZERO, BigInteger.ONE);
  static final Curve OF_ORDER_TWO = new Curve(BigInteger.ZERO, P.subtract(BigInteger.ONE));
  static final Curve BASE = new Curve(
      new BigInteger(
          "15112221349535400772501151409588531511454012693041857206046113283949847762202"),
      divide(BigInteger.valueOf(4), BigInteger.valueOf(5)));

  private static final BigInteger D =
      divide(BigInteger.valueOf(-121665), BigInteger.valueOf(121666));

  Curve plus(Curve other) {
    BigInteger t = D.multiply(x).multiply(other.x).multiply(y).multiply(other.y);
    return new Curve(
        divide(x.multiply(other.y).add(y.multiply(other.x)), BigInteger.ONE.add(t)),
        divide(y.multiply(other.y).add(x.multiply(other.x)), BigInteger.ONE.subtract(t)));
  }

  Curve times(BigInteger scalar) {
    Curve sum = NEUTRAL;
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
