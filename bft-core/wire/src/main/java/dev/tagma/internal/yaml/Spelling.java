package dev.tagma.internal.yaml;

import dev.tagma.internal.util.Text;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/** Matches names as people type them. */
public final class Spelling {
  private Spelling() {}

  /** Returns a constant's name as it is written in a file or on the command line. */
  public static String of(Enum<?> constant) {
    return constant.name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** Returns the constant that a name stands for. */
  public static <E extends Enum<E>> E choose(Class<E> type, String typed) {
    List<E> constants = List.of(type.getEnumConstants());
    List<String> names = constants.stream().map(Spelling::of).toList();
    return constants.get(names.indexOf(choose("value", names, typed)));
  }

  /**
   * Returns the valid name that was meant, whatever the letter case, hyphens and underscores.
   *
   * @throws ConfigException with the nearest valid name, if none was
   */
  public static String choose(String what, List<String> valid, String typed) {
    String folded = fold(typed);
    String nearest =
        Collections.min(valid, Comparator.comparingInt(name -> distance(fold(name), folded)));
    if (fold(nearest).equals(folded)) {
      return nearest;
    }
    throw new ConfigException("unknown %s '%s'; did you mean '%s'? (valid: %s)"
        .formatted(what, Text.printable(typed), nearest, String.join(", ", valid)));
  }

  private static String fold(String name) {
    return name.strip().toLowerCase(Locale.ROOT).replace("-", "").replace("_", "");
  }

  /** Returns how many insertions, deletions and replacements turn one into the other. */
  private static int distance(String a, String b) {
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
