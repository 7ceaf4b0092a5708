package dev.tagma.internal.yaml;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The parser and formatter of byte sizes with units, such as {@code 64k}. */
public final class ByteSizes {
  private static final String UNITS = "KMGTP";
  private static final Pattern SIZE =
      Pattern.compile("([0-9]{1,18}(?:\\.[0-9]{1,9})?) ?(?:([KMGTP])I?)?B?");

  private ByteSizes() {}

  /**
   * Parses a size such as {@code 4096}, {@code 64k} or {@code 1.5 GiB}, which must be a whole
   * number of bytes from {@code min} to {@code max}. Every unit is a power of 1024.
   */
  public static long parse(String typed, long min, long max) {
    Matcher size = SIZE.matcher(typed.strip().toUpperCase(Locale.ROOT));
    if (size.matches()) {
      int power = size.group(2) == null ? 0 : UNITS.indexOf(size.group(2)) + 1;
      BigDecimal bytes =
          new BigDecimal(size.group(1)).multiply(BigDecimal.valueOf(1L << (10 * power)));
      if (bytes.stripTrailingZeros().scale() <= 0
          && bytes.compareTo(BigDecimal.valueOf(min)) >= 0
          && bytes.compareTo(BigDecimal.valueOf(max)) <= 0) {
        return bytes.longValueExact();
      }
    }
    throw new ConfigException("'%s' is not a whole number of bytes from %s to %s"
        .formatted(Text.printable(typed), format(min), format(max)));
  }

  /** Formats a size exactly, in the largest unit that needs no fraction, such as {@code 1536M}. */
  public static String format(long bytes) {
    int power = bytes == 0 ? 0 : Math.min(UNITS.length(), Long.numberOfTrailingZeros(bytes) / 10);
    return (bytes >> (10 * power)) + (power == 0 ? "" : UNITS.substring(power - 1, power));
  }

  /** Formats a size approximately, for people to read, such as {@code 1.5 GiB}. */
  public static String rounded(long bytes) {
    int power = Math.min(
        UNITS.length(), (Long.SIZE - 1 - Long.numberOfLeadingZeros(Math.max(1, bytes))) / 10);
    return power == 0
        ? bytes + " B"
        : String.format(
            Locale.ROOT, "%.1f %siB", bytes / Math.pow(1024, power), UNITS.charAt(power - 1));
  }
}
