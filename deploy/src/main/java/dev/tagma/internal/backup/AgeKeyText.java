package dev.tagma.internal.backup;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.TextFile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/**
 * The text of one key of the age format, which has not been checked yet. The text may be a secret,
 * so an error message names only its origin.
 *
 * @param origin where the user gave the key, such as "line 3 of keys.txt"
 */
record AgeKeyText(String text, String origin) {
  private static final String SECRET_PREFIX = "AGE-SECRET-KEY-";

  /**
   * Reads a file in the form that age's own tools use: one key on each line, with blank lines and
   * comments that start with {@code #}. The file is read only once, so it may be a pipe.
   *
   * @throws ConfigException if the file has no key
   */
  static List<AgeKeyText> readAll(Path file) {
    ConfigException.require(
        !isSecret(file.toString()),
        "a secret key was given in place of a file's name; name the file that holds the key");
    List<String> lines = TextFile.read(file).lines().map(String::strip).toList();
    List<AgeKeyText> keys = new ArrayList<>();
    for (int i = 0; i < lines.size(); i++) {
      if (!lines.get(i).isEmpty() && !lines.get(i).startsWith("#")) {
        keys.add(new AgeKeyText(lines.get(i), "line " + (i + 1) + " of " + file));
      }
    }
    ConfigException.require(!keys.isEmpty(), file + " holds no key; 'age-keygen' makes one");
    return keys;
  }

  static boolean isSecret(String text) {
    return text.toUpperCase(Locale.ROOT).contains(SECRET_PREFIX);
  }

  @Override
  public String toString() {
    return origin;
  }
}
