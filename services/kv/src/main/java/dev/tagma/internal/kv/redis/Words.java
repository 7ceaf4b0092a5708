package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.kv.Decimal;

/** Reads the words of a command. */
public final class Words {
  private static final int LONGEST_KEYWORD = 32;

  private Words() {}

  /** Returns a keyword in lower case. Of a longer word it returns what equals no keyword. */
  public static String folded(Bytes word) {
    char[] letters = new char[Math.min(word.size(), LONGEST_KEYWORD)];
    for (int i = 0; i < letters.length; i++) {
      int letter = word.byteAt(i) & 0xff;
      letters[i] = (char) (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    return new String(letters);
  }

  public static long integer(Bytes word) {
    return Decimal.parse(word)
        .orElseThrow(() -> new CommandError("value is not an integer or out of range"));
  }

  static void checkSize(String what, long size, int limit) {
    if (size > limit) {
      throw new CommandError(Limits.excess(what, size, limit));
    }
  }
}
