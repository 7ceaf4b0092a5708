package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.kv.Decimal;

/**
 * Parses the words of a Redis command as keywords or integers. A word is the command's name, or one
 * of its arguments.
 */
public final class CommandWords {
  private static final int MAX_KEYWORD_LENGTH = 32;

  private CommandWords() {}

  /**
   * Returns a word in lower case, for comparison with keywords. Only the first 32 bytes are
   * converted, which is enough because every keyword is shorter.
   */
  public static String toKeyword(Bytes word) {
    char[] letters = new char[Math.min(word.size(), MAX_KEYWORD_LENGTH)];
    for (int i = 0; i < letters.length; i++) {
      letters[i] = lowerCaseAt(word, i);
    }
    return new String(letters);
  }

  /** Returns whether a word is the given lower-case keyword, in any case. */
  public static boolean isKeyword(Bytes word, String keyword) {
    if (word.size() != keyword.length()) {
      return false;
    }
    for (int i = 0; i < keyword.length(); i++) {
      if (lowerCaseAt(word, i) != keyword.charAt(i)) {
        return false;
      }
    }
    return true;
  }

  private static char lowerCaseAt(Bytes word, int index) {
    int letter = word.byteAt(index) & 0xff;
    return (char) (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
  }

  public static long parseInteger(Bytes word) {
    return Decimal.parse(word)
        .orElseThrow(() -> new RedisCommandException("value is not an integer or out of range"));
  }

  static void checkSize(String what, long size, int limit) {
    if (size > limit) {
      throw new RedisCommandException(Limits.overLimitMessage(what, size, limit));
    }
  }
}
