package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import java.util.Iterator;
import java.util.List;

/**
 * What follows the value of a {@code SET}.
 *
 * @param condition {@code nx}, {@code xx} or nothing
 * @param lifetime {@code ex}, {@code px}, {@code exat}, {@code pxat}, {@code keepttl} or nothing
 * @param time the word after the lifetime, if that takes one
 */
record SetOptions(String condition, String lifetime, Bytes time, boolean returnsOld) {
  static SetOptions parse(List<Bytes> words) {
    String condition = "";
    String lifetime = "";
    Bytes time = Bytes.EMPTY;
    boolean returnsOld = false;
    for (Iterator<Bytes> rest = words.iterator(); rest.hasNext(); ) {
      String option = Words.folded(rest.next());
      switch (option) {
        case "get" -> returnsOld = true;
        case "nx", "xx" -> condition = sole(condition, option);
        case "keepttl" -> lifetime = sole(lifetime, option);
        case "ex", "px", "exat", "pxat" -> {
          if (!rest.hasNext()) {
            throw CommandError.syntax();
          }
          lifetime = sole(lifetime, option);
          time = rest.next();
        }
        default -> throw CommandError.syntax();
      }
    }
    return new SetOptions(condition, lifetime, time, returnsOld);
  }

  boolean allows(boolean keyExists) {
    return !condition.equals(keyExists ? "nx" : "xx");
  }

  long expiry(Command command, Database db, long oldExpiry) {
    return switch (lifetime) {
      case "ex" -> Expiries.after(db.now(), time, Expiries.SECONDS, command);
      case "px" -> Expiries.after(db.now(), time, Expiries.MILLIS, command);
      case "exat" -> Expiries.after(0, time, Expiries.SECONDS, command);
      case "pxat" -> Expiries.after(0, time, Expiries.MILLIS, command);
      case "keepttl" -> oldExpiry;
      default -> 0;
    };
  }

  /** An option may be repeated, but not joined by another of its group. */
  private static String sole(String earlier, String option) {
    if (!earlier.isEmpty() && !earlier.equals(option)) {
      throw CommandError.syntax();
    }
    return option;
  }
}
