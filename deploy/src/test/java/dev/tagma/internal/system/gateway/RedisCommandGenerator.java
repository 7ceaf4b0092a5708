package dev.tagma.internal.system.gateway;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * A seeded generator of valid and invalid Redis commands, whose replies do not depend on how fast
 * the commands run.
 */
final class RedisCommandGenerator {
  /**
   * Each generated lifetime is a different multiple of this many seconds. So no such lifetime ends
   * during a test, and comparing two lifetimes gives the same result however slowly the test runs.
   */
  static final long LIFETIME_UNIT_SECONDS = 1_000;

  private static final String[] KEYS = {
    "a", "b", "ab", "abc", "b-c", "[a]", "a*", "^", "\\", "k\r\n\0\u00ff"
  };
  private static final String[] NUMBERS = {
    "0", "1", "-1", "7", "-40", "9223372036854775807", "-9223372036854775808", "9223372036854775806"
  };
  private static final String[] NOT_NUMBERS = {
    "", "x", "01", "+1", "-0", " 1", "1 ", "1.5", "9223372036854775808", "-"
  };

  private final Random random;
  private final long startSeconds = System.currentTimeMillis() / 1_000;
  private final Set<Integer> usedLifetimes = new HashSet<>();

  RedisCommandGenerator(long seed) {
    random = new Random(seed);
  }

  /**
   * Returns at least {@code count} commands. The first command deletes every key that the generator
   * uses, and the last ends any open MULTI block.
   */
  List<List<String>> generate(int count) {
    List<List<String>> commands = new ArrayList<>();
    commands.add(concat(List.of("DEL"), List.of(KEYS)));
    while (commands.size() < count) {
      if (oneIn(12)) {
        commands.add(List.of("MULTI"));
        commands.addAll(repeatUpTo(6, () -> List.of(randomCommand())));
        commands.add(oneIn(20) ? List.of("EXEC", "x") : List.of(oneIn(8) ? "DISCARD" : "EXEC"));
      } else {
        commands.add(randomCommand());
      }
    }
    commands.add(List.of("DISCARD"));
    return commands.stream()
        .flatMap(RedisCommandGenerator::touchKeysBeforeDbsize)
        .toList();
  }

  /**
   * Puts an EXISTS of all keys before a DBSIZE. Redis's DBSIZE counts a key that was set to expire
   * in the past, until another command touches that key.
   */
  private static Stream<List<String>> touchKeysBeforeDbsize(List<String> command) {
    return command.get(0).equalsIgnoreCase("DBSIZE")
        ? Stream.of(concat(List.of("EXISTS"), List.of(KEYS)), command)
        : Stream.of(command);
  }

  /**
   * Returns a random command, which sometimes has an argument too few or too many, or its name in
   * lower case.
   */
  private List<String> randomCommand() {
    List<String> words = new ArrayList<>(oneIn(8) ? nonKeyspaceCommand() : keyspaceCommand());
    if (oneIn(40) && words.size() > 1) {
      words.remove(words.size() - 1);
    } else if (oneIn(40)) {
      words.add("extra");
    }
    if (oneIn(4)) {
      words.set(0, words.get(0).toLowerCase(Locale.ROOT));
    }
    return words;
  }

  private List<String> keyspaceCommand() {
    String key = pick(KEYS);
    return switch (random.nextInt(17)) {
      case 0, 1, 2 -> concat(List.of("SET", key, value()), repeatUpTo(3, this::setOption));
      case 3, 4 -> List.of(pick("GET", "GET", "STRLEN", "TYPE", "GETDEL"), key);
      case 5, 6 -> List.of(pick("TTL", "PTTL", "TTL", "PTTL", "PERSIST"), key);
      case 7 -> List.of(pick("INCR", "DECR"), key);
      case 8 -> List.of(pick("INCRBY", "DECRBY"), key, value());
      case 9 -> List.of(pick("SETNX", "APPEND"), key, value());
      case 10 -> List.of("SETEX", key, expiryArgument(0, 1), value());
      case 11 ->
        concat(
            List.of(pick("MGET", "EXISTS", "DEL", "UNLINK"), key),
            repeatUpTo(3, () -> List.of(pick(KEYS))));
      case 12 -> concat(List.of("MSET"), repeatUpTo(4, () -> List.of(pick(KEYS), value())));
      case 13 ->
        concat(
            oneIn(2)
                ? List.of("EXPIRE", key, expiryArgument(0, 1))
                : List.of("PEXPIRE", key, expiryArgument(0, 1_000)),
            repeatUpTo(2, () -> List.of(pick("NX", "xx", "GT", "lt"))));
      case 14 -> List.of("KEYS", pattern());
      case 15 ->
        concat(
            List.of("SCAN", oneIn(10) ? "x" : "0", "COUNT", oneIn(10) ? pick("0", "x") : "1000"),
            repeatUpTo(
                2,
                () -> oneIn(4)
                    ? List.of("TYPE", pick("string", "STRING", "list"))
                    : List.of("match", pattern())));
      default -> List.of("DBSIZE");
    };
  }

  private List<String> nonKeyspaceCommand() {
    return switch (random.nextInt(8)) {
      case 0 -> List.of(pick("MULTI", "EXEC", "DISCARD"));
      case 1 -> concat(List.of("PING"), repeatUpTo(1, () -> List.of(value())));
      case 2 -> List.of("ECHO", value());
      case 3 -> List.of("SELECT", pick("0", "1", "-1", "x"));
      case 4 -> List.of("CLIENT", "setname", pick("me", "", "two words"));
      case 5 -> List.of("CLIENT", pick("GETNAME", "nothing"));
      case 6 -> List.of("CONFIG", "GET", pick("save", "data*s", "nothing"));
      default ->
        concat(List.of("NOTHING"), repeatUpTo(4, () -> List.of(pick("a\r\nb", "c".repeat(100)))));
    };
  }

  private List<String> setOption() {
    return switch (random.nextInt(10)) {
      case 0 -> List.of("EX", expiryArgument(0, 1));
      case 1 -> List.of("px", expiryArgument(0, 1_000));
      case 2 -> List.of("EXAT", oneIn(4) ? "1" : expiryArgument(startSeconds, 1));
      case 3 -> List.of("PXAT", oneIn(4) ? "1" : expiryArgument(startSeconds, 1_000));
      default -> List.of(pick("NX", "xx", "GET", "get", "KEEPTTL"));
    };
  }

  /**
   * Returns the argument for an expiry. One time in five it is zero, negative, out of range or not
   * an integer.
   *
   * @param fromSeconds 0 for a lifetime, or the Unix time from which an absolute expiry is counted
   * @param unitsPerSecond 1 for an argument in seconds, or 1,000 for milliseconds
   */
  private String expiryArgument(long fromSeconds, int unitsPerSecond) {
    if (oneIn(5)) {
      return fromSeconds == 0 && oneIn(3)
          ? pick("9223372036854775807", "-9223372036854775808")
          : pick("0", "-5", "x", "1.5");
    }
    int multiple =
        random.ints(1, 1_000_000).filter(usedLifetimes::add).findFirst().orElseThrow();
    return Long.toString((fromSeconds + multiple * LIFETIME_UNIT_SECONDS) * unitsPerSecond);
  }

  private String value() {
    return pick(oneIn(3) ? NOT_NUMBERS : NUMBERS);
  }

  private String pattern() {
    return String.join(
        "",
        repeatUpTo(
            5,
            () -> List.of(
                pick("*", "*", "?", "a", "b", "c", "[", "]", "^", "-", "\\", "[a-b]", "[^a]"))));
  }

  /** Concatenates a random number of results of {@code part}, from none to {@code maxCount}. */
  private <T> List<T> repeatUpTo(int maxCount, Supplier<List<T>> part) {
    return Stream.generate(part)
        .limit(random.nextInt(maxCount + 1))
        .flatMap(List::stream)
        .toList();
  }

  private static List<String> concat(List<String> first, List<String> second) {
    return Stream.concat(first.stream(), second.stream()).toList();
  }

  private String pick(String... choices) {
    return choices[random.nextInt(choices.length)];
  }

  private boolean oneIn(int times) {
    return random.nextInt(times) == 0;
  }
}
