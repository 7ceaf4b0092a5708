package dev.tagma.internal.kv.redis;

/**
 * The shape of a command, in the terms of Redis's {@code COMMAND}. Words count from its name, at 0.
 *
 * @param name in lower case, with a bar before a subcommand
 * @param arity how many words it has, or if negative the fewest
 */
public record Signature(String name, int arity, Keys keys) {
  /** Which words are keys. A last of -1 is the command's last word. */
  public enum Keys {
    NONE(0, 0, 0),
    FIRST(1, 1, 1),
    ALL(1, -1, 1),
    PAIRS(1, -1, 2);

    public final int first;
    public final int last;
    public final int step;

    Keys(int first, int last, int step) {
      this.first = first;
      this.last = last;
      this.step = step;
    }
  }

  public boolean allows(int words) {
    return arity < 0 ? words >= -arity : words == arity;
  }

  public String wrongArity() {
    return "wrong number of arguments for '" + name + "' command";
  }
}
