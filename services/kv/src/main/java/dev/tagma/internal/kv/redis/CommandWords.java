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
      int letter = word.byteAt(i) & 0xff;
      letters[i] = (char) (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    return new String(letters);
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
