package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.Table;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** The commands on expiry, and the times that commands give. A unit is so many milliseconds. */
final class Expiries {
  static final int MILLIS = 1;
  static final int SECONDS = 1_000;

  private static final int NO_KEY = -2;
  private static final int NO_EXPIRY = -1;
  private static final Set<String> CONDITIONS = Set.of("nx", "xx", "gt", "lt");

  private Expiries() {}

  /** Returns the instant that is a positive amount of time after another. */
  static long after(long start, Bytes amount, int unit, Command command) {
    long units = Words.integer(amount);
    if (units <= 0) {
      throw invalid(command);
    }
    return shifted(start, units, unit, command);
  }

  static Reply timeToLive(Command command, Database db, int unit) {
    return new Reply.Int(db.get(command.key())
        .map(item -> item.expiry() == 0 ? NO_EXPIRY : (item.expiry() - db.now() + unit / 2) / unit)
        .orElse((long) NO_KEY));
  }

  static Reply expire(Command command, Database db, int unit) {
    Set<String> conditions = conditions(command.wordsFrom(3));
    long expiry = shifted(db.now(), Words.integer(command.word(2)), unit, command);
    Optional<Table.Item> item =
        db.get(command.key()).filter(old -> hold(conditions, old.expiry(), expiry));
    // An expiry of 0 would mean never, so 1 stands for all earlier times.
    item.ifPresent(old -> db.put(command.key(), old.value(), Math.max(expiry, 1)));
    return Reply.of(item.isPresent());
  }

  static Reply persist(Command command, Database db) {
    Optional<Table.Item> item = db.get(command.key()).filter(old -> old.expiry() != 0);
    item.ifPresent(old -> db.put(command.key(), old.value(), 0));
    return Reply.of(item.isPresent());
  }

  private static Set<String> conditions(List<Bytes> words) {
    Set<String> conditions = new HashSet<>();
    for (Bytes word : words) {
      if (!CONDITIONS.contains(Words.folded(word))) {
        throw new CommandError("Unsupported option " + word);
      }
      conditions.add(Words.folded(word));
    }
    if (conditions.contains("nx") && conditions.size() > 1) {
      throw new CommandError("NX and XX, GT or LT options at the same time are not compatible");
    }
    if (conditions.contains("gt") && conditions.contains("lt")) {
      throw new CommandError("GT and LT options at the same time are not compatible");
    }
    return conditions;
  }

  private static boolean hold(Set<String> conditions, long old, long wanted) {
    long current = old == 0 ? Long.MAX_VALUE : old;
    return conditions.stream().allMatch(condition -> switch (condition) {
      case "nx" -> old == 0;
      case "xx" -> old != 0;
      case "gt" -> wanted > current;
      default -> wanted < current;
    });
  }

  private static long shifted(long start, long units, int unit, Command command) {
    if (units < Long.MIN_VALUE / unit || units > (Decoder.NUMBER_LIMIT - 1 - start) / unit) {
      throw invalid(command);
    }
    return start + units * unit;
  }

  private static CommandError invalid(Command command) {
    return new CommandError(
        "invalid expire time in '" + command.verb().signature().name() + "' command");
  }
}
