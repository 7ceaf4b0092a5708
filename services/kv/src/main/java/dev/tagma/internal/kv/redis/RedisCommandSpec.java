package dev.tagma.internal.kv.redis;

/**
 * A command's name, arity and key positions, as Redis's {@code COMMAND} reports them. Words are
 * numbered from 0, which is the command's name.
 *
 * @param name the name in lower case. A subcommand follows a bar, as in {@code client|id}
 * @param arity the number of words, including the name. A negative arity -n means at least n words
 */
public record RedisCommandSpec(String name, int arity, KeyPositions keys) {
  /**
   * Which words of a command are keys: from word {@code first} to word {@code last}, in strides of
   * {@code step}. A {@code last} of -1 means the command's last word.
   */
  public enum KeyPositions {
    NONE(0, 0, 0),
    FIRST(1, 1, 1),
    ALL(1, -1, 1),
    PAIRS(1, -1, 2);

    public final int first;
    public final int last;
    public final int step;

    KeyPositions(int first, int last, int step) {
      this.first = first;
      this.last = last;
      this.step = step;
    }
  }

  public boolean allowsWordCount(int words) {
    return arity < 0 ? words >= -arity : words == arity;
  }

  /** Returns Redis's error message for a call with the wrong number of words. */
  public String wrongArityMessage() {
    return "wrong number of arguments for '" + name + "' command";
  }
}
