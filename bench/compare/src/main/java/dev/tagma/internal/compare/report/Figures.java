package dev.tagma.internal.compare.report;

import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Locale;

/** Formats measured numbers, with no more digits than a run can support. */
final class Figures {
  private Figures() {}

  /** Rounds to three significant digits: 12,345 gives {@code 12,300}, and 0.4567 {@code 0.457}. */
  static String number(double value) {
    return rounded(value, 3);
  }

  /** Rounds a ratio to two digits, or to three from 1 on, so that 1.04 does not read as a tie. */
  static String times(double ratio) {
    return rounded(ratio, ratio < 1 ? 2 : 3) + "x";
  }

  static String percent(double ratio) {
    return rounded(100 * ratio, ratio < 1 ? 2 : 3) + "%";
  }

  private static String rounded(double value, int digits) {
    if (!Double.isFinite(value)) {
      return "unknown";
    }
    BigDecimal rounded =
        BigDecimal.valueOf(value).round(new MathContext(digits)).stripTrailingZeros();
    return String.format(Locale.ROOT, "%,." + Math.max(0, rounded.scale()) + "f", rounded);
  }
}
