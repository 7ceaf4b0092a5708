package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import java.math.BigInteger;
import java.util.OptionalLong;
import java.util.regex.Pattern;

/** Signed 64-bit integers as text, each with one spelling: no plus, space or leading zero. */
public final class Decimal {
  private static final int LONGEST = 20;
  private static final Pattern INTEGER = Pattern.compile("0|-?[1-9][0-9]*");

  private Decimal() {}

  public static OptionalLong parse(Bytes text) {
    if (text.size() > LONGEST || !INTEGER.matcher(text.toUtf8()).matches()) {
      return OptionalLong.empty();
    }
    return ifItFits(new BigInteger(text.toUtf8()));
  }

  public static Bytes of(long number) {
    return Bytes.utf8(Long.toString(number));
  }

  /** Returns the sum, unless it overflows. */
  public static OptionalLong sum(long first, long second) {
    return ifItFits(BigInteger.valueOf(first).add(BigInteger.valueOf(second)));
  }

  private static OptionalLong ifItFits(BigInteger number) {
    return number.bitLength() < Long.SIZE
        ? OptionalLong.of(number.longValue())
        : OptionalLong.empty();
  }
}
