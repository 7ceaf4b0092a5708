package dev.tagma.internal.kv.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.KvTable;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * The Redis commands that read or change a key's expiry, and the parsing of times for all commands.
 * A {@code unit} parameter is the length of the command's time unit in milliseconds:
 * {@link #MILLIS} or {@link #SECONDS}.
 */
final class ExpiryCommands {
  static final int MILLIS = 1;
  static final int SECONDS = 1_000;

  private static final int NO_KEY = -2;
  private static final int NO_EXPIRY = -1;
  private static final Set<String> CONDITIONS = Set.of("nx", "xx", "gt", "lt");

  private ExpiryCommands() {}

  /**
   * Returns {@code start + amount * unit}, in milliseconds since 1970. It fails the command unless
   * the amount is a positive integer and the result can be stored.
   */
  static long after(long start, Bytes amount, int unit, RedisCommand command) {
    long units = CommandWords.parseInteger(amount);
    if (units <= 0) {
      throw invalidExpireTime(command);
    }
    return addTime(start, units, unit, command);
  }

  /** Runs {@code TTL} or {@code PTTL}. The time left is rounded to the nearest unit. */
  static RedisReply timeToLive(RedisCommand command, RedisKeyspace db, int unit) {
    return new RedisReply.Int(db.get(command.key())
        .map(item -> item.expiry() == 0 ? NO_EXPIRY : (item.expiry() - db.now() + unit / 2) / unit)
        .orElse((long) NO_KEY));
  }

  /** Runs {@code EXPIRE} or {@code PEXPIRE}. A time that is not positive deletes the key. */
  static RedisReply expire(RedisCommand command, RedisKeyspace db, int unit) {
    Set<String> conditions = parseConditions(command.wordsFrom(3));
    long expiry = addTime(db.now(), CommandWords.parseInteger(command.word(2)), unit, command);
    Optional<KvTable.Item> item =
        db.get(command.key()).filter(old -> conditionsHold(conditions, old.expiry(), expiry));
    // An expiry of 0 would mean "never", so times before 1 ms after 1970 become 1.
    item.ifPresent(old -> db.put(command.key(), old.value(), Math.max(expiry, 1)));
    return RedisReply.of(item.isPresent());
  }

  static RedisReply persist(RedisCommand command, RedisKeyspace db) {
    Optional<KvTable.Item> item = db.get(command.key()).filter(old -> old.expiry() != 0);
    item.ifPresent(old -> db.put(command.key(), old.value(), 0));
    return RedisReply.of(item.isPresent());
  }

  private static Set<String> parseConditions(List<Bytes> words) {
    Set<String> conditions = new HashSet<>();
    for (Bytes word : words) {
      if (!CONDITIONS.contains(CommandWords.toKeyword(word))) {
        throw new RedisCommandException("Unsupported option " + word);
      }
      conditions.add(CommandWords.toKeyword(word));
    }
    if (conditions.contains("nx") && conditions.size() > 1) {
      throw new RedisCommandException(
          "NX and XX, GT or LT options at the same time are not compatible");
    }
    if (conditions.contains("gt") && conditions.contains("lt")) {
      throw new RedisCommandException("GT and LT options at the same time are not compatible");
    }
    return conditions;
  }

  /**
   * Returns whether the {@code NX}, {@code XX}, {@code GT} and {@code LT} options allow the new
   * expiry. A key without an expiry counts as expiring later than any other.
   */
  private static boolean conditionsHold(Set<String> conditions, long oldExpiry, long newExpiry) {
    long current = oldExpiry == 0 ? Long.MAX_VALUE : oldExpiry;
    return conditions.stream().allMatch(condition -> switch (condition) {
      case "nx" -> oldExpiry == 0;
      case "xx" -> oldExpiry != 0;
      case "gt" -> newExpiry > current;
      default -> newExpiry < current;
    });
  }

  /** Returns {@code start + units * unit}, or fails the command if that is too large to store. */
  private static long addTime(long start, long units, int unit, RedisCommand command) {
    if (units < Long.MIN_VALUE / unit || units > (Decoder.NUMBER_LIMIT - 1 - start) / unit) {
      throw invalidExpireTime(command);
    }
    return start + units * unit;
  }

  private static RedisCommandException invalidExpireTime(RedisCommand command) {
    return new RedisCommandException(
        "invalid expire time in '" + command.verb().spec().name() + "' command");
  }
}
