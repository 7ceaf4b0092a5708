package dev.tagma.internal.yaml;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/**
 * The spelling of enum constants and setting names in files and on the command line. It matches
 * what a user has typed, ignoring letter case, hyphens and underscores.
 */
public final class EnumNames {
  private EnumNames() {}

  /**
   * Returns a constant's name as it is written in a file or on the command line, such as
   * {@code read-only} for {@code READ_ONLY}.
   */
  public static String of(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /**
   * Returns the constant whose name a user has typed.
   *
   * @throws ConfigException if no constant matches. The message suggests the nearest name
   */
  public static <E extends Enum<E>> E choose(Class<E> type, String typed) {
    List<E> constants = List.of(type.getEnumConstants());
    List<String> names = constants.stream().map(EnumNames::of).toList();
    return constants.get(names.indexOf(choose("value", names, typed)));
  }

  /**
   * Returns the valid name that matches what a user has typed, ignoring letter case, hyphens and
   * underscores.
   *
   * @param what what the name is, such as "key", for the error message
   * @throws ConfigException if no name matches. The message suggests the nearest name
   */
  public static String choose(String what, List<String> valid, String typed) {
    String normalized = normalize(typed);
    String nearest = Collections.min(
        valid, Comparator.comparingInt(name -> editDistance(normalize(name), normalized)));
    if (normalize(nearest).equals(normalized)) {
      return nearest;
    }
    throw new ConfigException("unknown %s '%s'; did you mean '%s'? (valid: %s)"
        .formatted(what, Text.printable(typed), nearest, String.join(", ", valid)));
  }

  private static String normalize(String name) {
    return name.strip().toLowerCase(Locale.ROOT).replace("-", "").replace("_", "");
  }

  /**
   * Returns the Levenshtein distance: how many insertions, deletions and replacements turn
   * {@code a} into {@code b}.
   */
  private static int editDistance(String a, String b) {
    int[] row = IntStream.rangeClosed(0, b.length()).toArray();
    for (int i = 1; i <= a.length(); i++) {
      int diagonal = row[0];
      row[0] = i;
      for (int j = 1; j <= b.length(); j++) {
        int replaced = diagonal + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
        diagonal = row[j];
        row[j] = Math.min(replaced, Math.min(row[j], row[j - 1]) + 1);
      }
    }
    return row[b.length()];
  }
}
