package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.List;

/**
 * The options that follow the value in a {@code SET} command.
 *
 * @param condition {@code nx}, {@code xx}, or the empty string
 * @param expiryOption {@code ex}, {@code px}, {@code exat}, {@code pxat}, {@code keepttl}, or the
 *     empty string
 * @param time the argument of the expiry option, if that option takes one
 * @param returnsOld whether the {@code GET} option asks for the old value as the reply
 */
record SetOptions(String condition, String expiryOption, Bytes time, boolean returnsOld) {
  static SetOptions parse(List<Bytes> words) {
    String condition = "";
    String expiryOption = "";
    Bytes time = Bytes.EMPTY;
    boolean returnsOld = false;
    for (Iterator<Bytes> rest = words.iterator(); rest.hasNext(); ) {
      String option = CommandWords.toKeyword(rest.next());
      switch (option) {
        case "get" -> returnsOld = true;
        case "nx", "xx" -> condition = exclusive(condition, option);
        case "keepttl" -> expiryOption = exclusive(expiryOption, option);
        case "ex", "px", "exat", "pxat" -> {
          if (!rest.hasNext()) {
            throw RedisCommandException.syntax();
          }
          expiryOption = exclusive(expiryOption, option);
          time = rest.next();
        }
        default -> throw RedisCommandException.syntax();
      }
    }
    return new SetOptions(condition, expiryOption, time, returnsOld);
  }

  boolean allows(boolean keyExists) {
    return !condition.equals(keyExists ? "nx" : "xx");
  }

  /** Returns the key's new expiry in milliseconds since 1970, or 0 for never. */
  long expiry(RedisCommand command, RedisKeyspace db, long oldExpiry) {
    return switch (expiryOption) {
      case "ex" -> ExpiryCommands.after(db.now(), time, ExpiryCommands.SECONDS, command);
      case "px" -> ExpiryCommands.after(db.now(), time, ExpiryCommands.MILLIS, command);
      case "exat" -> ExpiryCommands.after(0, time, ExpiryCommands.SECONDS, command);
      case "pxat" -> ExpiryCommands.after(0, time, ExpiryCommands.MILLIS, command);
      case "keepttl" -> oldExpiry;
      default -> 0;
    };
  }

  /**
   * Returns {@code option}, unless another option of its group was given earlier, which is a syntax
   * error. For example {@code NX NX} is accepted, and {@code NX XX} is not.
   */
  private static String exclusive(String earlier, String option) {
    if (!earlier.isEmpty() && !earlier.equals(option)) {
      throw RedisCommandException.syntax();
    }
    return option;
  }
}
