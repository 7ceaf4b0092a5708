package dev.tagma.internal.kv;

import dev.tagma.Bytes;
import java.math.BigInteger;
import java.util.OptionalLong;
import java.util.regex.Pattern;

/**
 * Parses, formats and adds signed 64-bit integers that are stored as decimal text. Each number has
 * exactly one accepted spelling: no plus sign, spaces or leading zeros.
 */
public final class Decimal {
  /** The length of the longest number, {@code -9223372036854775808}. */
  private static final int MAX_LENGTH = 20;

  private static final Pattern INTEGER = Pattern.compile("0|-?[1-9][0-9]*");

  private Decimal() {}

  /** Returns the number, or empty if the text is not the accepted spelling of a 64-bit integer. */
  public static OptionalLong parse(Bytes text) {
    if (text.size() > MAX_LENGTH || !INTEGER.matcher(text.toUtf8()).matches()) {
      return OptionalLong.empty();
    }
    return toLongIfInRange(new BigInteger(text.toUtf8()));
  }

  public static Bytes of(long number) {
    return Bytes.utf8(Long.toString(number));
  }

  /** Returns the sum, or empty if it overflows 64 bits. */
  public static OptionalLong sum(long first, long second) {
    return toLongIfInRange(BigInteger.valueOf(first).add(BigInteger.valueOf(second)));
  }

  private static OptionalLong toLongIfInRange(BigInteger number) {
    return number.bitLength() < Long.SIZE
        ? OptionalLong.of(number.longValue())
        : OptionalLong.empty();
  }
}
